package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
)

// A Need says which connections will do for a request.
type Need int

// The needs, from the least choosy.
const (
	// Any is for a request that can be sent again if an idle connection turns out to be dead.
	Any Need = iota
	// Own takes no connection that another client has used, so a request that cannot
	// be sent again runs no risk that it would not run without the proxy.
	Own
	// New is for a retry.
	New
)

// ErrClosedAtOnce is returned for a new connection that did not last until its first request.
var ErrClosedAtOnce = errors.New("the origin closed the connection before any request")

// A Borrower takes connections by one route from the pool, for one client connection. Each carries
// one client's requests at a time, so that a fault hits no other client.
type Borrower struct {
	pool  *Pool
	route dial.Route
	key   key

	mu      sync.Mutex
	held    []*Conn
	dialing chan struct{} // closes when the dial that others may share ends
	private bool
	closed  atomic.Bool
}

// Borrower returns a borrower, which the caller must close.
func (p *Pool) Borrower(route dial.Route, offer steer.Offer) *Borrower {
	return &Borrower{pool: p, route: route, key: key{route.Key(), offer}}
}

// Sibling returns a borrower by the same route that shares no connection with b, or nil if b's client must stay on its own.
func (b *Borrower) Sibling() *Borrower {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.private {
		return nil
	}
	return b.pool.Borrower(b.route, b.key.offer)
}

// KeepPrivate keeps this client's connections from all others, for good. NTLM and
// Negotiate log in a connection, not a request.
func (b *Borrower) KeepPrivate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.private = true
}

// A Slot is room for one request on a connection.
type Slot struct {
	Conn *Conn
	// Reused says that the connection has been idle, so that the origin may have closed it.
	Reused bool
	owner  *Borrower
	claim  *budget.Window
}

// RoundTrip sends the request. The body of an HTTP/1 reply may be a [*Raw].
func (s Slot) RoundTrip(call Call) (*http.Response, error) {
	if s.Conn.http2 != nil {
		return s.Conn.http2.roundTrip(call, s.claim)
	}
	s.claim.Shrink(0)
	return s.Conn.http1.roundTrip(call)
}

// Release ends the request's use of the connection, once the reply's body is closed.
func (s Slot) Release() {
	s.claim.Shrink(0)
	s.owner.release(s.Conn)
}

// Acquire returns a slot. The caller must call its RoundTrip once, and then Release.
func (b *Borrower) Acquire(ctx context.Context, need Need) (slot Slot, err error) {
	var window int64
	if b.key.offer.HTTP2 {
		slot.claim, window = claimWindow(b.pool.budget)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	c, err := b.acquire(ctx, need, window)
	if err != nil {
		slot.claim.Shrink(0)
		return Slot{}, err
	}
	slot.Conn, slot.Reused, slot.owner = c, c.used, b
	c.users, c.used, c.borrower = c.users+1, true, b
	c.shared.Store(c.users > 1)
	return slot, nil
}

func (b *Borrower) acquire(ctx context.Context, need Need, window int64) (*Conn, error) {
	for need != New {
		if c := b.find(need, window); c != nil {
			return c, nil
		}
		if b.dialing == nil {
			b.dialing = make(chan struct{})
			defer func() { close(b.dialing); b.dialing = nil }()
			break
		}
		if err := b.awaitDial(ctx); err != nil {
			return nil, err
		}
	}
	c, err := b.dial(ctx, window)
	if err == nil {
		b.held = append(b.held, c)
	}
	return c, err
}

// find reserves room on a connection that is held or idle.
func (b *Borrower) find(need Need, window int64) *Conn {
	for _, c := range b.held {
		if c.suits(window) && (c.HTTP2() || c.users == 0) && c.reserve() {
			return c
		}
	}
	for {
		c := b.pool.take(b.key, func(c *Conn) bool { return c.suits(window) && (need == Any || c.borrower == b) })
		if c == nil {
			return nil
		}
		if c.reserve() {
			b.held = append(b.held, c)
			return c
		}
		c.Close()
	}
}

// awaitDial lets the first streams of an HTTP/2 client share one connection. It gives up the lock meanwhile.
func (b *Borrower) awaitDial(ctx context.Context) error {
	dialing := b.dialing
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-dialing:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dial returns a new connection with room reserved. It gives up the lock meanwhile.
func (b *Borrower) dial(ctx context.Context, window int64) (*Conn, error) {
	b.mu.Unlock()
	defer b.mu.Lock()
	b.pool.Vacate(b.route.Target)
	for {
		origin, err := b.pool.open(ctx, b.route, b.key.offer)
		if err != nil {
			return nil, err
		}
		c, err := newConn(origin, window, b.pool.budget)
		if err == nil && c.reserve() {
			c.key, c.used = b.key, origin.Spare
			return c, nil
		}
		c.Close()
		if !origin.Spare {
			return nil, ErrClosedAtOnce
		}
	}
}

func (b *Borrower) release(c *Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.users--
	reusable := c.hasRoom()
	if c.users > 0 || reusable && b.private && !b.closed.Load() {
		return
	}
	b.held = slices.DeleteFunc(b.held, func(held *Conn) bool { return held == c })
	if reusable && !b.private {
		b.pool.put(c)
	} else {
		c.Close()
	}
}

// Close closes the private connections that are idle. The others go when they are released.
func (b *Borrower) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed.Store(true)
	for _, c := range b.held {
		if c.users == 0 {
			c.Close()
		}
	}
}
