package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// This file fits the Go runtime to a proxy, which mostly waits, and whose
// live heap is small beside the garbage of its handshakes. It leaves alone
// whatever the user has set with GOMAXPROCS, GOGC or GOMEMLIMIT.

const (
	// period is how soon a burst gets more threads, and how soon after it memory goes back.
	period = 200 * time.Millisecond
	// An idle thread spins for work at every wake-up. So threads are added only when those
	// there are busy for more than growAt of the time, and are taken away below shrinkAt.
	growAt   = 0.85
	shrinkAt = 0.3
	// heapFloor is how large the heap may grow before a collection, however little of it is live.
	heapFloor = 16 << 20
	// largeHeap is the live size past which doubling would no longer fit a sidecar, so the heap grows by half.
	largeHeap = 32 << 20
	// runtimeFloor is the runtime's own floor at GOGC=100, which it scales with GOGC.
	runtimeFloor = 4 << 20
	// Memory goes back to the system in a period that allocates less than quietBytes,
	// provided that returnAfter bytes have been allocated since it last did.
	quietBytes  = 64 << 10
	returnAfter = 8 << 20
)

// Tune tunes the runtime for the rest of the process's life.
func Tune() {
	followMemoryLimit(memlimit.FromCgroup)
	t := &tuner{mostThreads: runtime.GOMAXPROCS(0), tuneHeap: os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == ""}
	if _, measurable := cpuTime(); measurable && os.Getenv("GOMAXPROCS") == "" {
		t.threads = min(2, t.mostThreads) // With one, each wait for a child process would hold the start up.
		runtime.GOMAXPROCS(t.threads)
	}
	t.adjustHeap()
	go func() {
		for last := time.Now(); ; last = time.Now() {
			time.Sleep(period)
			t.adjustThreads(time.Since(last))
			t.adjustHeap()
		}
	}()
}

type tuner struct {
	threads, mostThreads int // threads is 0 if it is not ours to set
	cpu                  time.Duration

	tuneHeap            bool
	percent             int
	allocated, returned uint64
}

func (t *tuner) adjustThreads(elapsed time.Duration) {
	if t.threads == 0 {
		return
	}
	before := t.cpu
	t.cpu, _ = cpuTime()
	if next := threadsFor(float64(t.cpu-before)/float64(elapsed), t.threads, t.mostThreads); next != t.threads {
		t.threads = next
		runtime.GOMAXPROCS(next)
	}
}

// threadsFor returns how many threads to run, given how many cores' worth of time the current ones used.
func threadsFor(cores float64, threads, most int) int {
	switch busy := cores / float64(threads); {
	case busy > growAt:
		return min(2*threads, most)
	case busy < shrinkAt:
		return max(threads/2, 1)
	}
	return threads
}

func (t *tuner) adjustHeap() {
	if !t.tuneHeap {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	if percent := percentFor(live); percent != t.percent {
		t.percent = percent
		debug.SetGCPercent(percent)
	}
	if allocated-t.allocated < quietBytes && allocated-t.returned > returnAfter {
		t.returned = allocated
		runtime.GC() // It takes two collections to empty the buffer pools, and each halves the idle stacks.
		debug.FreeOSMemory()
	}
	t.allocated = allocated
}

// percentFor returns the GOGC at which a heap with so many live bytes grows to about the floor, doubles, or grows by half.
func percentFor(live uint64) int {
	const step = 100
	if live > largeHeap {
		return step / 2
	}
	return step * int(max(1, min(heapFloor/runtimeFloor, heapFloor/max(live, 1))))
}

// runtimeShare leaves the rest of a container's memory to what it is also charged for: the program's code and socket buffers.
const runtimeShare = 0.8

// followMemoryLimit sets Go's memory limit from the container's, if there is one. The data path sizes its buffers by it.
func followMemoryLimit(containerLimit func() (uint64, error)) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if limit, err := containerLimit(); err == nil {
		debug.SetMemoryLimit(int64(float64(limit) * runtimeShare))
	}
}
