package tuning

import "testing"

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
	for live, want := range map[uint64]int{0: 400, 3 << 20: 400, 7 << 20: 200, 12 << 20: 100, 1 << 30: 100} {
		if got := percentFor(live); got != want {
			t.Errorf("%d live bytes: GOGC %d, want %d", live, got, want)
		}
	}
}
