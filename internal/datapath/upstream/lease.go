package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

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

// A Lease is one client connection's use of connections by one route. Each carries
// one client's requests at a time, so that a fault hits no other client.
type Lease struct {
	pool  *Pool
	route dial.Route
	key   key

	mu      sync.Mutex
	held    []*Conn
	dialing chan struct{} // closes when the dial that others may share ends
	private bool
	closed  atomic.Bool
}

// Lease returns a lease, which the caller must close.
func (p *Pool) Lease(route dial.Route, offer steer.Offer) *Lease {
	return &Lease{pool: p, route: route, key: key{route.Key(), offer}}
}

// Sibling returns a lease by the same route that shares no connection with l, or nil if l's client must stay on its own.
func (l *Lease) Sibling() *Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.private {
		return nil
	}
	return l.pool.Lease(l.route, l.key.offer)
}

// KeepPrivate keeps this client's connections from all others, for good. NTLM and
// Negotiate log in a connection, not a request.
func (l *Lease) KeepPrivate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.private = true
}

// A Slot is room for one request on a connection.
type Slot struct {
	*Conn
	// Reused says that the connection has been idle, so that the origin may have closed it.
	Reused bool
	owner  *Lease
	claim  *claim
}

// RoundTrip sends the request. The body of an HTTP/1 reply may be a [*Raw].
func (s Slot) RoundTrip(call Call) (*http.Response, error) {
	if s.http2 != nil {
		return s.http2.roundTrip(call, s.claim)
	}
	s.claim.shrink(0)
	return s.http1.roundTrip(call)
}

// Release ends the request's use of the connection, once the reply's body is closed.
func (s Slot) Release() {
	s.claim.shrink(0)
	s.owner.release(s.Conn)
}

// Acquire returns a slot. The caller must call its RoundTrip once, and then Release.
func (l *Lease) Acquire(ctx context.Context, need Need) (slot Slot, err error) {
	var window int64
	if l.key.offer.HTTP2 {
		slot.claim, window = claimWindow(l.pool.budget)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c, err := l.acquire(ctx, need, window)
	if err != nil {
		slot.claim.shrink(0)
		return Slot{}, err
	}
	slot.Conn, slot.Reused, slot.owner = c, c.used, l
	c.users, c.used, c.lease = c.users+1, true, l
	c.shared.Store(c.users > 1)
	return slot, nil
}

func (l *Lease) acquire(ctx context.Context, need Need, window int64) (*Conn, error) {
	for need != New {
		if c := l.find(need, window); c != nil {
			return c, nil
		}
		if l.dialing == nil {
			l.dialing = make(chan struct{})
			defer func() { close(l.dialing); l.dialing = nil }()
			break
		}
		if err := l.awaitDial(ctx); err != nil {
			return nil, err
		}
	}
	c, err := l.dial(ctx, window)
	if err == nil {
		l.held = append(l.held, c)
	}
	return c, err
}

// find reserves room on a connection that is held or idle.
func (l *Lease) find(need Need, window int64) *Conn {
	for _, c := range l.held {
		if c.suits(window) && (c.HTTP2() || c.users == 0) && c.reserve() {
			return c
		}
	}
	for {
		c := l.pool.take(l.key, func(c *Conn) bool { return c.suits(window) && (need == Any || c.lease == l) })
		if c == nil {
			return nil
		}
		if c.reserve() {
			l.held = append(l.held, c)
			return c
		}
		c.Close()
	}
}

// awaitDial lets the first streams of an HTTP/2 client share one connection. It gives up the lock meanwhile.
func (l *Lease) awaitDial(ctx context.Context) error {
	dialing := l.dialing
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-dialing:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dial returns a new connection with room reserved. It gives up the lock meanwhile.
func (l *Lease) dial(ctx context.Context, window int64) (*Conn, error) {
	l.mu.Unlock()
	defer l.mu.Lock()
	l.pool.Vacate(l.route.Target)
	for {
		origin, err := l.pool.open(ctx, l.route, l.key.offer)
		if err != nil {
			return nil, err
		}
		c, err := newConn(origin, window, l.pool.budget)
		if err == nil && c.reserve() {
			c.key, c.used = l.key, origin.Spare
			return c, nil
		}
		c.Close()
		if !origin.Spare {
			return nil, ErrClosedAtOnce
		}
	}
}

func (l *Lease) release(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.users--
	reusable := c.hasRoom()
	if c.users > 0 || reusable && l.private && !l.closed.Load() {
		return
	}
	l.held = slices.DeleteFunc(l.held, func(held *Conn) bool { return held == c })
	if reusable && !l.private {
		l.pool.put(c)
	} else {
		c.Close()
	}
}

// Close closes the private connections that are idle. The others go when they are released.
func (l *Lease) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed.Store(true)
	for _, c := range l.held {
		if c.users == 0 {
			c.Close()
		}
	}
}
