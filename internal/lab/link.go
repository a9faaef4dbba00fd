package lab

import (
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// Damage is what a link does to a connection, below TLS.
type Damage int

// The kinds of damage. All but FlipUp strike what the origin sends.
const (
	Intact     Damage = iota
	FlipDown          // one bit of a record flips: the client gets a bad record MAC
	FlipUp            // one bit of an upload flips: the origin answers with that alert
	BadLength         // a record claims to be longer than TLS allows
	BadVersion        // a record claims another version of TLS
	LongRecord        // a record claims to be a little longer than it is: a bad MAC, or a stall if nothing follows
	Reset             // a TCP reset
	Cut               // the connection closes with no close_notify
	Stall             // silence, until the other side gives up
)

// A Fault is damage that strikes a connection once it has carried After bytes.
// Leave some 8 KiB for the handshake, unless that is what should be struck.
type Fault struct {
	Damage Damage
	After  int
}

// A Link is the path to an origin. It damages each connection at most once.
type Link struct {
	mu    sync.Mutex
	plan  func() Fault
	limit int // of hits; 0 means none
	hits  atomic.Int64
}

// Once damages the first connection that carries after bytes.
func Once(damage Damage, after int) *Link { return Times(1, damage, after) }

// Always damages every connection that carries after bytes.
func Always(damage Damage, after int) *Link { return Times(0, damage, after) }

// Times damages the first n connections that carry after bytes.
func Times(n int, damage Damage, after int) *Link {
	return &Link{limit: n, plan: func() Fault { return Fault{damage, after} }}
}

// Random damages connections once in mean bytes on average, and never in a handshake.
func Random(seed uint64, damage Damage, mean int) *Link {
	const handshake = 8 << 10
	random := rand.New(rand.NewPCG(seed, 0))
	return Planned(func() Fault { return Fault{damage, handshake + int(random.ExpFloat64()*float64(mean))} })
}

// Planned asks plan, one call at a time, for the fault of each new connection.
func Planned(plan func() Fault) *Link { return &Link{plan: plan} }

// Hits returns how many connections were damaged.
func (l *Link) Hits() int { return int(l.hits.Load()) }

func (l *Link) carry(conn net.Conn) net.Conn {
	if l == nil {
		return conn
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return &damagedConn{Conn: conn, link: l, fault: l.plan()}
}

func (l *Link) strike() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit > 0 && l.Hits() == l.limit {
		return false
	}
	l.hits.Add(1)
	return true
}

// headerSize is the length of a TLS record's header.
const headerSize = 5

type damagedConn struct {
	net.Conn
	link    *Link
	fault   Fault
	carried int
	// header holds what has come of the next record's, and left counts down the body of this one.
	header []byte
	left   int
}

// struck counts n more bytes in the fault's direction, and reports whether it falls on them.
func (c *damagedConn) struck(n int) bool {
	before := c.carried
	c.carried += n
	return c.fault.Damage != Intact && before <= c.fault.After && c.fault.After < c.carried && c.link.strike()
}

// Read takes one header or one body at most, so that a flipped bit is never in a header.
func (c *damagedConn) Read(p []byte) (int, error) {
	if c.fault.Damage != FlipUp {
		return c.Conn.Read(p)
	}
	if c.left == 0 {
		n, err := c.Conn.Read(p[:min(len(p), headerSize-len(c.header))])
		c.header = append(c.header, p[:n]...)
		if len(c.header) == headerSize {
			c.left, c.header = int(c.header[3])<<8|int(c.header[4]), nil
		}
		return n, err
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	if c.struck(n) {
		p[n-1] ^= 0x10
	}
	return n, err
}

// Write counts on p starting with a record's header, as crypto/tls's writes do.
func (c *damagedConn) Write(p []byte) (int, error) {
	if c.fault.Damage == FlipUp || !c.struck(len(p)) {
		return c.Conn.Write(p)
	}
	record := slices.Clone(p)
	switch c.fault.Damage {
	case FlipDown:
		record[len(record)-1] ^= 0x10
	case BadLength:
		record[3] |= 0x80
	case BadVersion:
		record[1] ^= 0x04
	case LongRecord:
		record[4]++
	default:
		return 0, c.hangUp()
	}
	return c.Conn.Write(record)
}

func (c *damagedConn) hangUp() error {
	switch c.fault.Damage {
	case Reset:
		_ = c.Conn.(*net.TCPConn).SetLinger(0)
	case Stall:
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	c.Close()
	return net.ErrClosed
}
