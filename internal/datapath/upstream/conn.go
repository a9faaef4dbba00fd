// Package upstream owns the proxy's own HTTP connections to origins. It stands
// in for http.Transport's pool, which sends some requests again by itself.
package upstream

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

// A Call is a request, and its client's part in it while it is under way.
type Call struct {
	// Request has its target in RequestURI, in origin form.
	*http.Request
	// Interim is given each 1xx reply. Nil drops them.
	Interim func(*http.Response) error
	// Sent, if not nil, is called when a request with a body has been written whole.
	Sent func()
	// HalfClosed ends when an HTTP/1 client has shut its sending side, which the origin then gets to see. It may be nil.
	HalfClosed context.Context
}

// A Conn is one connection to an origin. It sends each request exactly once.
type Conn struct {
	// It leads through Parent or, if that is nil, to Address.
	Parent  *url.URL
	Address netip.Addr
	// ParentLogin is set if it ends at a parent.
	ParentLogin *dial.ParentLogin
	SharedFault *SharedFault

	meter   *meter
	secured *tlswire.Conn // nil for plain HTTP
	// One of these two speaks HTTP.
	http1 *http1Conn
	http2 *http2Conn

	retired, shared atomic.Bool

	// The holder of the connection, a Borrower or the Pool, guards the rest.
	key       key
	users     int
	used      bool
	borrower  *Borrower // its last
	idleSince time.Time
}

// newConn speaks HTTP to origin. Each HTTP/2 stream may buffer window bytes.
func newConn(origin steer.Origin, window int64, b *budget.Budget) (c *Conn, err error) {
	c = &Conn{Parent: origin.Path.Parent, Address: origin.Address, ParentLogin: origin.ParentLogin, SharedFault: new(SharedFault), meter: &meter{Conn: origin.Conn, readEnded: make(chan struct{})}}
	c.secured, _ = origin.Conn.(*tlswire.Conn)
	if c.secured != nil {
		c.meter.release = c.secured.Batch(b)
	}
	if !origin.HTTP2 {
		c.http1 = newHTTP1(c.meter, origin.ParentLogin, b)
		return c, nil
	}
	c.http2, err = newHTTP2(c.meter, window)
	if err != nil {
		c.Close()
	}
	return c, err
}

// reserve makes room for a request, and reports whether there was any.
func (c *Conn) reserve() bool {
	switch {
	case !c.hasRoom():
		return false
	case c.http2 != nil:
		return c.http2.client.Reserve() == nil
	}
	c.http1.busy = true
	// Nothing has been reading, so the origin may have hung up, or spoken unasked.
	if c.secured != nil {
		return c.secured.Idle()
	}
	return socket.Idle(c.meter.Conn)
}

func (c *Conn) hasRoom() bool {
	switch {
	case c.retired.Load() || c.meter.closed.Load():
		return false
	case c.http2 != nil:
		return c.http2.client.Available() > 0
	}
	return !c.http1.busy
}

// suits reports whether a stream that has claimed window may use the connection.
func (c *Conn) suits(window int64) bool { return c.http2 == nil || c.http2.window == window }

// AtHand reports whether n bytes of the reply's body can be read without waiting.
func (c *Conn) AtHand(n int64) bool { return c.http1 != nil && int64(c.http1.reader.Buffered()) >= n }

// HTTP2 reports whether the connection may carry other requests at the same time.
func (c *Conn) HTTP2() bool { return c.http2 != nil }

// Shared reports whether it has done so since it was last idle.
func (c *Conn) Shared() bool { return c.shared.Load() }

// Traffic returns how many bytes have been read, and how many offered for writing.
func (c *Conn) Traffic() (read, written int64) { return c.meter.read.Load(), c.meter.written.Load() }

// Failure returns the error that broke the connection itself, or nil. net/http often reports only a consequence.
func (c *Conn) Failure() error { return c.meter.failure() }

// Stuck reports whether the rest of a TLS record has been awaited for so long.
func (c *Conn) Stuck(limit time.Duration) bool { return c.secured != nil && c.secured.Stuck(limit) }

// Unterminated reports whether TLS ended with no close_notify.
func (c *Conn) Unterminated() bool { return c.secured != nil && c.secured.Unterminated() }

// Retire keeps new requests off the connection. If it is beyond use it is closed, so that nothing more is written.
func (c *Conn) Retire() {
	c.retired.Store(true)
	if c.http2 == nil || c.Failure() != nil {
		c.Close()
	}
}

// Close ends the connection and every request on it.
func (c *Conn) Close() { c.meter.Close() }

// A SharedFault lets all the streams of a connection share one fault.
type SharedFault struct{ reported, failed atomic.Bool }

// IsNews reports whether a stream's fault deserves a finding: it is the first, or the first that was not healed.
func (b *SharedFault) IsNews(healed bool) bool {
	first := !b.reported.Swap(true)
	return first && healed || !healed && !b.failed.Swap(true)
}
