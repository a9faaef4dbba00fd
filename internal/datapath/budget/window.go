package budget

import (
	"sync"
	"time"
)

// A Window is the part of the budget that one stream's sender may fill though nobody reads.
type Window struct {
	budget *Budget
	// quietAfter is how long the stream must wait for its sender before its empty window no longer counts.
	quietAfter time.Duration
	timer      *time.Timer

	mu            sync.Mutex
	size, counted int64
	waiting       bool
}

// NewWindow returns a window of size bytes, which the caller has claimed. Shrink(0) gives them back.
func (b *Budget) NewWindow(size int64, quietAfter time.Duration) *Window {
	return &Window{budget: b, quietAfter: quietAfter, size: size, counted: size}
}

// Wait says that the stream's buffer may be empty from now on.
func (w *Window) Wait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = true
	if w.timer == nil {
		w.timer = time.AfterFunc(w.quietAfter, w.lapse)
	} else {
		w.timer.Reset(w.quietAfter)
	}
}

// Resume follows Wait, once the stream has been given something.
func (w *Window) Resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = false
	w.timer.Stop()
	w.count(w.size)
}

func (w *Window) lapse() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting {
		w.count(0)
	}
}

// Grow adds n bytes, unless that would fill the budget past share.
func (w *Window) Grow(n int64, share Share) bool {
	if !w.budget.Take(n, share) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size, w.counted = w.size+n, w.counted+n
	return true
}

// Shrink gives back what a body of that length cannot fill. On a nil window it does nothing.
func (w *Window) Shrink(length int64) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size = min(w.size, length)
	w.count(w.size)
}

func (w *Window) count(n int64) {
	w.budget.Add(n - w.counted)
	w.counted = n
}
