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
	// growth is the claim on what size has above leastWindow.
	growth *budget.Window
	size   int64
	// read counts the bytes since start.
	read  int64
	start time.Time
}

func newWindow(memory *budget.Budget) *window {
	return &window{growth: memory.NewWindow(0, quietAfter), size: leastWindow}
}

// pause counts n bytes as read, and returns how long the next read must wait.
func (w *window) pause(n int, roundTrip time.Duration, now time.Time) time.Duration {
	if w.read += int64(n); w.read < w.size/4 || w.size == mostWindow {
		return 0
	}
	early := w.start.Add(8 * roundTrip * time.Duration(w.read) / time.Duration(w.size)).Sub(now)
	if early <= 0 || w.grow() {
		early = 0
	}
	w.read, w.start = 0, now.Add(early)
	return early
}

func (w *window) grow() bool {
	size, share := min(2*w.size, mostWindow), budget.Most
	if size <= fairWindow {
		share = budget.Overdraft
	}
	if !w.growth.Grow(size-w.size, share) {
		return false
	}
	w.size = size
	return true
}
