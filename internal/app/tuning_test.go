package app

import (
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestThreadsFollowTheLoad(t *testing.T) {
	threads := 1
	for _, step := range []struct {
		cores float64
		want  int
	}{{0.5, 1}, {0.95, 2}, {0.95, 2}, {1.9, 4}, {3.9, 6}, {6, 6}, {1, 3}, {0, 1}, {0, 1}} {
		if threads = threadsFor(step.cores, threads, 6); threads != step.want {
			t.Fatalf("at %v cores: %d threads, want %d", step.cores, threads, step.want)
		}
	}
}

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 3 << 20: 400, 7 << 20: 200, 12 << 20: 100, 32 << 20: 100, 1 << 30: 50} {
		if got := percentFor(live); got != want {
			t.Errorf("%d live bytes: GOGC %d, want %d", live, got, want)
		}
	}
}

func TestMemoryLimitFollowsTheContainerUnlessTheUserSetOne(t *testing.T) {
	const before = 1 << 40
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		variable string
		err      error
		want     int64
	}{{"", nil, 800 << 20}, {"", memlimit.ErrNoLimit, before}, {"1GiB", nil, before}} {
		t.Setenv("GOMEMLIMIT", c.variable)
		debug.SetMemoryLimit(before)
		followMemoryLimit(func() (uint64, error) { return 1000 << 20, c.err })
		if got := debug.SetMemoryLimit(-1); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
