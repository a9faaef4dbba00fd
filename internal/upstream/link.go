// Package upstream owns the proxy's own HTTP connections to origins. It stands
// in for http.Transport's pool, which sends some requests again by itself.
package upstream

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/wire"
)

// continueWait is how long a body waits for "100 Continue", as in curl and Go.
const continueWait = time.Second

// A Link is one connection to an origin. It sends each request exactly once.
type Link struct {
	// Address is the origin's IP address, or empty behind a parent proxy.
	Address string

	client *http.ClientConn
	conn   *meter
	http2  bool

	retired, shared atomic.Bool
	// blamed is 0 until a fault of this link is reported, and then blamedHealed or blamedFailed.
	blamed atomic.Int32

	// The holder of the link, a Lease or the Pool, guards the rest.
	users     int
	lastLease uint64
	idleSince time.Time
}

const (
	blamedHealed = 1 + iota
	blamedFailed
)

// NewLink speaks HTTP/1.1 or HTTP/2 over conn, whose TLS, if any, is set up and verified.
func NewLink(conn net.Conn, address string, http2 bool) (*Link, error) {
	link := &Link{Address: address, http2: http2, conn: &meter{Conn: conn, readEnded: make(chan struct{})}}
	transport := &http.Transport{
		Protocols:             new(http.Protocols),
		DialContext:           func(context.Context, string, string) (net.Conn, error) { return link.conn, nil },
		DisableCompression:    true,
		ExpectContinueTimeout: continueWait,
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	var err error
	if link.client, err = transport.NewClientConn(context.Background(), "http", "origin:80"); err != nil {
		conn.Close()
		return nil, err
	}
	return link, nil
}

// RoundTrip sends the request for which the link was acquired.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) { return l.client.RoundTrip(req) }

// HTTP2 reports whether the link may carry other requests at the same time.
func (l *Link) HTTP2() bool { return l.http2 }

// Shared reports whether it has done so since it was last idle.
func (l *Link) Shared() bool { return l.shared.Load() }

// Traffic returns how many bytes have been read, and how many offered for writing.
func (l *Link) Traffic() (read, written int64) { return l.conn.read.Load(), l.conn.written.Load() }

// Failure returns the error that broke the connection itself, or nil. net/http often reports only a consequence.
func (l *Link) Failure() error { return l.conn.failure() }

// Stuck reports whether the rest of a TLS record has been awaited for so long.
func (l *Link) Stuck(limit time.Duration) bool {
	conn, ok := l.conn.Conn.(*wire.Conn)
	return ok && conn.Stuck(limit)
}

// Unterminated reports whether TLS ended with no close_notify.
func (l *Link) Unterminated() bool {
	conn, ok := l.conn.Conn.(*wire.Conn)
	return ok && conn.Unterminated()
}

// Retire keeps new requests off the link. If it is beyond use it is closed, so that nothing more is written.
func (l *Link) Retire() {
	l.retired.Store(true)
	if !l.http2 || l.Failure() != nil {
		l.Close()
	}
}

// Blame reports whether a fault on this link is news. All streams of one
// connection share one fault, unless one fails after another was healed.
func (l *Link) Blame(healed bool) bool {
	if healed {
		return l.blamed.CompareAndSwap(0, blamedHealed)
	}
	return l.blamed.Swap(blamedFailed) != blamedFailed
}

// Close ends the link and every request on it.
func (l *Link) Close() {
	l.client.Close()
	l.conn.Close()
}

func (l *Link) usable() bool { return !l.retired.Load() && l.client.Err() == nil }
