// Package upstream owns the proxy's own HTTP connections to origins. It stands
// in for http.Transport's pool, which sends some requests again by itself.
package upstream

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
)

// continueWait is how long a body waits for "100 Continue", as in curl and Go.
const continueWait = time.Second

// A Link is one connection to an origin. It sends each request exactly once.
type Link struct {
	// Address is the origin's IP address, or empty behind a parent proxy.
	Address string

	conn    *meter
	secured *tlsconn.Conn // nil for plain HTTP
	// One of these two speaks HTTP.
	inline *inline
	client *http.ClientConn
	http2  bool

	retired, shared atomic.Bool
	// blamed is 0 until a fault of this link is reported, and then blamedHealed or blamedFailed.
	blamed atomic.Int32

	// The holder of the link, a Lease or the Pool, guards the rest.
	users     int
	lastLease *Lease
	idleSince time.Time
}

const (
	blamedHealed = 1 + iota
	blamedFailed
)

// NewLink speaks HTTP/1.1 or HTTP/2 over conn, whose TLS, if any, is set up and verified.
func NewLink(conn net.Conn, address string, http2 bool) (*Link, error) {
	link := &Link{Address: address, http2: http2, conn: &meter{Conn: conn, readEnded: make(chan struct{})}}
	if link.secured, _ = conn.(*tlsconn.Conn); link.secured != nil && !http2 {
		link.inline = newInline(link)
		return link, nil
	}
	return link, link.startClient()
}

// startClient gives the connection to net/http for good.
func (l *Link) startClient() error {
	transport := &http.Transport{
		Protocols:             new(http.Protocols),
		DialContext:           func(context.Context, string, string) (net.Conn, error) { return l.conn, nil },
		DisableCompression:    true,
		ExpectContinueTimeout: continueWait,
	}
	transport.Protocols.SetHTTP1(!l.http2)
	transport.Protocols.SetUnencryptedHTTP2(l.http2)
	client, err := transport.NewClientConn(context.Background(), "http", "origin:80")
	if err != nil {
		l.Close()
		return err
	}
	l.client, l.inline = client, nil
	return nil
}

// RoundTrip sends the request for which the link was acquired.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.inline != nil {
		return l.inline.roundTrip(req)
	}
	return l.client.RoundTrip(req)
}

// reserve makes room for req, and reports whether there was any.
func (l *Link) reserve(req *http.Request) bool {
	if !l.hasRoom() {
		return false
	}
	if l.inline != nil {
		// No goroutine has been reading, so the origin may have hung up, or spoken unasked.
		if !l.secured.Idle() {
			return false
		}
		if fitsInline(req) {
			l.inline.busy = true
			return true
		}
		if l.startClient() != nil {
			return false
		}
	}
	return l.client.Reserve() == nil
}

func (l *Link) hasRoom() bool {
	if l.retired.Load() || l.conn.closed.Load() {
		return false
	}
	if l.inline != nil {
		return !l.inline.busy
	}
	return l.client.Available() > 0
}

// AtHand reports whether n bytes of the reply's body can be read without waiting.
func (l *Link) AtHand(n int64) bool { return l.inline != nil && int64(l.inline.reader.Buffered()) >= n }

// HTTP2 reports whether the link may carry other requests at the same time.
func (l *Link) HTTP2() bool { return l.http2 }

// Shared reports whether it has done so since it was last idle.
func (l *Link) Shared() bool { return l.shared.Load() }

// Traffic returns how many bytes have been read, and how many offered for writing.
func (l *Link) Traffic() (read, written int64) { return l.conn.read.Load(), l.conn.written.Load() }

// Failure returns the error that broke the connection itself, or nil. net/http often reports only a consequence.
func (l *Link) Failure() error { return l.conn.failure() }

// Stuck reports whether the rest of a TLS record has been awaited for so long.
func (l *Link) Stuck(limit time.Duration) bool { return l.secured != nil && l.secured.Stuck(limit) }

// Unterminated reports whether TLS ended with no close_notify.
func (l *Link) Unterminated() bool { return l.secured != nil && l.secured.Unterminated() }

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
func (l *Link) Close() { l.conn.Close() }
