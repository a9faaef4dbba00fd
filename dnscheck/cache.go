package dnscheck

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cacheLimit is several times the hosts that a busy fleet talks to, in about two megabytes.
const cacheLimit = 4096

// A cache holds answers by host, and lets callers share the query for one that is missing.
type cache struct {
	now func() time.Time

	mu      sync.Mutex
	cached  *simplelru.LRU[string, *entry]
	pending map[string]*entry // bounded by the callers that wait
}

// An entry is one query: first in progress, then cached. The cache's mutex guards it.
type entry struct {
	done    chan struct{}
	cancel  context.CancelFunc
	waiters int

	answer  Answer
	expires time.Time
}

// A queryFunc returns an answer and how long it may be cached. It stops soon after ctx ends.
type queryFunc func(ctx context.Context) (Answer, time.Duration)

func newCache(now func() time.Time) *cache {
	cached, _ := simplelru.NewLRU[string, *entry](cacheLimit, nil) // fails only for a size below 1
	return &cache{now: now, cached: cached, pending: map[string]*entry{}}
}

// get returns the cached answer for host, unless it has expired.
func (c *cache) get(host string) (Answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.live(host); e != nil {
		return e.take(), true
	}
	return Answer{}, false
}

// last returns the latest answer for host, however old. It is empty if there is none.
func (c *cache) last(host string) Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.cached.Peek(host); ok {
		return e.answer
	}
	return Answer{}
}

func (c *cache) forget(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cached.Remove(host)
}

// fetch returns the answer of the query in progress for host, or of a new one.
// Unless fresh is set, a cached answer will do. It reports false if ctx ends first.
func (c *cache) fetch(ctx context.Context, host string, fresh bool, query queryFunc) (Answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.live(host); e != nil && !fresh {
		return e.take(), true
	}
	if ctx.Err() != nil {
		return Answer{}, false
	}
	e := c.pending[host]
	if e == nil {
		detached, cancel := context.WithCancel(context.Background())
		e = &entry{done: make(chan struct{}), cancel: cancel}
		c.pending[host] = e
		go c.run(detached, host, e, query)
	}

	e.waiters++
	c.mu.Unlock()
	select {
	case <-e.done:
	case <-ctx.Done():
	}
	c.mu.Lock()
	e.waiters--

	if c.pending[host] != e {
		return e.take(), true
	}
	if e.waiters == 0 {
		delete(c.pending, host)
		e.cancel()
	}
	return Answer{}, false
}

func (c *cache) run(ctx context.Context, host string, e *entry, query queryFunc) {
	defer e.cancel()
	start := time.Now()
	answer, life := query(ctx)
	answer.Took = max(time.Since(start), time.Nanosecond) // some clocks are too coarse to see it

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[host] != e {
		return // every caller has left
	}
	delete(c.pending, host)
	e.answer, e.expires = answer, c.now().Add(life)
	close(e.done)
	// A resolver's hiccup is no reason to forget addresses whose TTL still runs.
	if hiccup := answer.Failure != "" && !answer.denied(); !hiccup || c.live(host) == nil {
		c.cached.Add(host, e)
	}
}

func (c *cache) live(host string) *entry {
	if e, ok := c.cached.Get(host); ok && c.now().Before(e.expires) {
		return e
	}
	return nil
}

// take returns the answer, with Took only the first time.
func (e *entry) take() Answer {
	answer := e.answer
	e.answer.Took = 0
	return answer
}
