package task

import (
	"context"
	"sync"
)

// A Counter is a WaitGroup that can be read, and waited for in a select. The zero value is ready to use.
type Counter struct {
	mu   sync.Mutex
	n    int
	zero chan struct{} // nil while nobody waits
}

// Add changes the count, and returns it.
func (c *Counter) Add(delta int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n += delta
	c.wake()
	return c.n
}

// Done takes one off the count.
func (c *Counter) Done() { c.Add(-1) }

// Count returns the count.
func (c *Counter) Count() int { return c.Add(0) }

// Zero returns a channel that closes once the count is zero.
func (c *Counter) Zero() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.zero == nil {
		c.zero = make(chan struct{})
	}
	defer c.wake()
	return c.zero
}

// Wait reports whether the count has reached zero before ctx has ended.
func (c *Counter) Wait(ctx context.Context) bool {
	select {
	case <-c.Zero():
		return true
	case <-ctx.Done():
		return c.Count() == 0
	}
}

func (c *Counter) wake() {
	if c.n == 0 && c.zero != nil {
		close(c.zero)
		c.zero = nil
	}
}

// Closed reports whether signal has been closed.
func Closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
