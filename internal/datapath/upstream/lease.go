package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// A Need says which links will do for a request.
type Need int

// The needs, from the least choosy.
const (
	// Any is for a request that can be sent again if an idle link turns out to be dead.
	Any Need = iota
	// Own takes no link that another client has used, so a request that cannot
	// be sent again runs no risk that it would not run without the proxy.
	Own
	// New is for a retry.
	New
)

// ErrClosedAtOnce is returned for a new link that did not last until its first request.
var ErrClosedAtOnce = errors.New("the origin closed the connection before any request")

// A Lease is one client connection's use of links to one target. A link carries
// one client's requests at a time, so that a fault hits no other client.
type Lease struct {
	pool *Pool
	key  Key
	dial func(context.Context) (*Link, error)

	mu      sync.Mutex
	held    []*Link
	dialing chan struct{} // closes when the dial that others may share ends
	private bool
	closed  atomic.Bool
}

// Lease returns a lease that gets new links from dial. The caller must close it.
func (p *Pool) Lease(key Key, dial func(context.Context) (*Link, error)) *Lease {
	return &Lease{pool: p, key: key, dial: dial}
}

// KeepPrivate keeps this client's links from all others, for good. NTLM and
// Negotiate log in a connection, not a request.
func (l *Lease) KeepPrivate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.private = true
}

// Acquire returns a link with room for req, and whether it has carried
// one before. The caller must call RoundTrip once, and Release after the reply.
func (l *Lease) Acquire(req *http.Request, need Need) (link *Link, used bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for need != New {
		if link = l.find(req, need); link != nil {
			used, link.lastLease = link.lastLease != nil, l
			link.users++
			link.shared.Store(link.users > 1)
			return link, used, nil
		}
		if l.dialing == nil {
			l.dialing = make(chan struct{})
			defer func() { close(l.dialing); l.dialing = nil }()
			break
		}
		if err := l.awaitDial(req.Context()); err != nil {
			return nil, false, err
		}
	}
	link, err = l.open(req)
	return link, false, err
}

// find reserves room on a link that is held or idle.
func (l *Lease) find(req *http.Request, need Need) *Link {
	for _, link := range l.held {
		if (link.http2 || link.users == 0) && link.reserve(req) {
			return link
		}
	}
	fits := func(link *Link) bool { return need == Any || link.lastLease == nil || link.lastLease == l }
	for {
		link := l.pool.take(l.key, fits)
		if link == nil {
			l.makeWay()
			return nil
		}
		if link.reserve(req) {
			l.held = append(l.held, link)
			return link
		}
		link.Close()
	}
}

// makeWay closes an idle link whose client has gone. The new link takes its place
// in the pool, and an origin that serves one connection at a time is free for it.
func (l *Lease) makeWay() {
	if orphan := l.pool.take(l.key, func(link *Link) bool { return link.lastLease != nil && link.lastLease.closed.Load() }); orphan != nil {
		orphan.Close()
	}
}

// awaitDial lets the first streams of an HTTP/2 client share one link. It gives up the lock meanwhile.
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

// open dials a link and holds it. It gives up the lock meanwhile.
func (l *Lease) open(req *http.Request) (*Link, error) {
	link, err := func() (*Link, error) {
		l.mu.Unlock()
		defer l.mu.Lock()
		return l.dial(req.Context())
	}()
	if err != nil {
		return nil, err
	}
	if !link.reserve(req) {
		link.Close()
		return nil, ErrClosedAtOnce
	}
	link.users, link.lastLease = 1, l
	l.held = append(l.held, link)
	return link, nil
}

// Release ends one request's use of link.
func (l *Lease) Release(link *Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if link.users--; link.users > 0 {
		return
	}
	reusable := link.hasRoom()
	if reusable && l.private && !l.closed.Load() {
		return
	}
	l.held = slices.DeleteFunc(l.held, func(held *Link) bool { return held == link })
	if reusable && !l.private {
		l.pool.Put(l.key, link)
	} else {
		link.Close()
	}
}

// Close closes the private links that are idle. The others go when they are released.
func (l *Lease) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed.Store(true)
	for _, link := range l.held {
		if link.users == 0 {
			link.Close()
		}
	}
}
