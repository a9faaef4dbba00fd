package link

import (
	"context"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

const (
	// leastWindow is what the other end may send at first to a tunnel that nobody reads. It is part of what a connection costs.
	leastWindow = 32 << 10
	// fairWindow carries 25 Mbit/s at 20 ms. A tunnel may overdraw the budget for that much.
	fairWindow = 512 << 10
	mostWindow = 6 << 20
	// quietAfter is when an idle tunnel's window stops counting. It is longer than a busy one waits for its turn among a thousand.
	quietAfter = 15 * time.Second

	// roomWait is how long a new tunnel waits for memory.
	roomWait = 5 * time.Second
	noRoom   = "no memory for another tunnel; raise the memory limit"
)

// awaitRoom claims what a new tunnel costs. If it reports true, the caller or its tunnel must call memory.Leave.
func awaitRoom(ctx context.Context, memory *budget.Budget) bool {
	ctx, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	return budget.Await(ctx, memory.Admit)
}

// A window keeps a stream's receive window within the budget. quic-go asks nobody before it doubles
// one, but does so only when a quarter of it is read in each round trip. So a tunnel that reaches half
// of that speed claims twice the window, and one that is refused reads no faster.
type window struct {
	memory *budget.Budget
	// growth is the claim on what size has above leastWindow.
	growth *budget.Window
	size   int64
	// read counts the bytes since start.
	read  int64
	start time.Time
}

func newWindow(memory *budget.Budget) *window {
	return &window{memory: memory, growth: memory.NewWindow(0, quietAfter), size: leastWindow}
}

// step returns how many bytes are read between two looks at the speed. The first and the last step of a
// burst pass with no pause, so where the window may not grow, steps are too small for quic-go to see that as speed.
func (w *window) step() int64 {
	if more, share := w.next(); more > 0 && !w.memory.Fits(more, share) {
		return w.size / 16
	}
	return w.size / 4
}

// room returns how much the next read may take.
func (w *window) room() int { return int(max(1, w.step()-w.read)) }

// pause counts n bytes as read, and returns how long the next read must wait.
func (w *window) pause(n int, roundTrip time.Duration, now time.Time) time.Duration {
	if w.read += int64(n); w.read < w.step() {
		return 0
	}
	early := w.start.Add(8 * roundTrip * time.Duration(w.read) / time.Duration(w.size)).Sub(now)
	if early <= 0 || w.size == mostWindow || w.grow() {
		early = 0
	}
	w.read, w.start = 0, now.Add(early)
	return early
}

// next returns what the next doubling adds, and how far that may fill the budget.
func (w *window) next() (more int64, share budget.Share) {
	size, share := min(2*w.size, mostWindow), budget.Most
	if size <= fairWindow {
		share = budget.Overdraft
	}
	return size - w.size, share
}

func (w *window) grow() bool {
	more, share := w.next()
	if !w.growth.Grow(more, share) {
		return false
	}
	w.size += more
	return true
}
