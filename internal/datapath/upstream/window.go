package upstream

import (
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// An HTTP/2 origin may send a stream's whole window though the client reads none
// of it, and net/http fixes the window for each connection. So a request claims
// the widest window that the budget allows, and takes a connection which has that one.
const (
	// wideWindow is net/http's own, and fills 600 Mbit/s at 50 ms.
	wideWindow   = 4 << 20
	mediumWindow = 512 << 10
	narrowWindow = 64 << 10
	leastWindow  = 8 << 10
	// quietAfter is how long a stream must wait for its origin before its empty window no longer counts.
	quietAfter = time.Second
)

// A claim is one stream's part of the budget. A nil claim is that of an HTTP/1 request, which the kernel holds back.
type claim struct {
	budget *budget.Budget
	timer  *time.Timer

	mu              sync.Mutex
	wanted, counted int64
	waiting         bool
}

func claimWindow(b *budget.Budget) (c *claim, window int64) {
	switch {
	case b.Take(wideWindow, budget.Half):
		window = wideWindow
	case b.Take(mediumWindow, budget.Most):
		window = mediumWindow
	case b.Take(narrowWindow, budget.Overdraft):
		window = narrowWindow
	default:
		window = leastWindow
		b.Add(window)
	}
	return &claim{budget: b, wanted: window, counted: window}, window
}

// wait says that the stream's buffer may be empty from now on, and resume that it has been given something.
func (c *claim) wait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = true
	if c.timer == nil {
		c.timer = time.AfterFunc(quietAfter, c.lapse)
	} else {
		c.timer.Reset(quietAfter)
	}
}

func (c *claim) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = false
	c.timer.Stop()
	c.count(c.wanted)
}

func (c *claim) lapse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting {
		c.count(0)
	}
}

// shrink gives back what a reply of that length cannot fill.
func (c *claim) shrink(length int64) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = min(c.wanted, length)
	c.count(c.wanted)
}

func (c *claim) count(n int64) {
	c.budget.Add(n - c.counted)
	c.counted = n
}
