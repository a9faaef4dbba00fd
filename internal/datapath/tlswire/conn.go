package tlswire

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// A Conn is the plaintext above TLS. It is no *tls.Conn, so net/http leaves TLS to us.
type Conn struct {
	net.Conn
	socket *Socket
	spare  [1]byte
}

// Over wraps a TLS connection that runs on a [Socket].
func Over(secured *tls.Conn) *Conn { return &Conn{Conn: secured, socket: secured.NetConn().(*Socket)} }

// Batch lets reads and writes gather records, as far as b allows. It must come before
// any of them, and release must be called when the connection has been closed.
func (c *Conn) Batch(b *budget.Budget) (release func()) {
	c.socket.budget = b
	return c.socket.release
}

// NetConn returns the connection below the [Socket], which may be read while a Read is under way.
func (c *Conn) NetConn() net.Conn { return c.socket.Conn }

// Read waits for one record, and adds those that have arrived behind it. It must have one caller at a time.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.socket.noWait = true
	// An error on the way is dropped: crypto/tls returns it again at the next read.
	for failure := err; failure == nil && n < len(p) && len(c.socket.ahead) > 0; {
		var more int
		more, failure = c.Conn.Read(p[n:])
		n += more
	}
	c.socket.noWait = false
	return n, err
}

// Idle reports whether the peer has neither sent data nor hung up. If it has, the connection is spoilt. No Read may be under way.
func (c *Conn) Idle() bool {
	c.socket.glance, c.socket.streak = true, 0
	_, err := c.Conn.Read(c.spare[:])
	c.socket.glance = false
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *Conn) Write(p []byte) (int, error) {
	if len(p) > recordSize {
		c.socket.coming.Store(int64(len(p)))
	}
	return c.Conn.Write(p)
}

// CloseWrite sends close_notify, and leaves the other direction open.
func (c *Conn) CloseWrite() error { return c.Conn.(*tls.Conn).CloseWrite() }

// Stuck reports whether the rest of a record has been awaited for so long. No quiet peer does that.
func (c *Conn) Stuck(limit time.Duration) bool {
	since := c.socket.waiting.Load()
	return since != 0 && time.Since(time.Unix(0, since)) >= limit
}

// Unterminated reports whether the stream ended with no close_notify.
func (c *Conn) Unterminated() bool { return c.socket.ended.Load() }
