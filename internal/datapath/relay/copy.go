package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// A direction holds a large buffer and a grown stack only while bytes keep coming, so that an idle tunnel stays cheap.
const (
	busyBuffer = 32 << 10
	// idleAfter is how long a direction must be silent before it gives both up.
	idleAfter = 25 * time.Millisecond
	// idleBuffer serves a connection that can be waited for only by reading it.
	idleBuffer = 512
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBuffer]byte) }}

// A copier relays any pair of connections, with a goroutine for each direction that is busy.
type copier struct {
	conns [2]net.Conn
	// done is called after the tap has been told of the end.
	done func()
	// writes counts the starts and ends of the writes to each side, and so is odd during one.
	writes [2]atomic.Uint32
	// left counts the directions that have ended.
	left atomic.Int32

	mu     sync.Mutex
	tap    Tap
	status status
}

func newCopier(client, server net.Conn, tap Tap) *copier {
	return &copier{conns: [2]net.Conn{client, server}, tap: tap, status: status{lastServer: time.Now()}}
}

// start relays in the background until both sides have finished, and closes both.
func (c *copier) start(done func()) {
	c.done = done
	go c.pump(Client, false)
	go c.pump(Server, false)
}

func (c *copier) undelivered() bool {
	return c.writes[Server].Load()%2 == 1 || socket.Unacknowledged(c.conns[Server])
}

// abortIf ends the tunnel if chosen holds for its tap, and reports whether it does.
func (c *copier) abortIf(chosen func(Tap) bool) (ending bool) {
	finished := false
	c.locked(func() {
		ending, finished = chosen(c.tap), c.status.clientFinished()
		c.status.Aborted = c.status.Aborted || ending && c.status.drained != [2]bool{true, true}
	})
	if !ending {
		return false
	}
	if finished {
		c.conns[Server].Close()
	}
	c.reset()
	return true
}

func (c *copier) reset() {
	socket.Reset(c.conns[Client])
	socket.Reset(c.conns[Server])
}

// pump carries one direction until it ends or falls idle. With wait, it begins by a read into a small buffer.
func (c *copier) pump(from Side, wait bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.locked(func() { c.status.Panic, c.status.Aborted = fmt.Sprint(cause), true })
			c.reset()
			c.leave()
		}
	}()
	var err error
	if wait {
		_, err = c.pass(from, make([]byte, idleBuffer))
	}
	if err == nil {
		err = c.burst(from)
	}
	if err == nil {
		c.rest(from)
		return
	}
	c.finish(from, err)
	c.leave()
}

// rest has a new goroutine take over when an idle direction has more to carry.
func (c *copier) rest(from Side) {
	if !socket.WhenReadable(c.conns[from], func() { c.pump(from, false) }) {
		go c.pump(from, true)
	}
}

// burst passes bytes through a borrowed buffer. It returns nil once none have come for
// idleAfter, which also shows that no layer above the socket holds any.
func (c *copier) burst(from Side) error {
	buffer := busyBuffers.Get().(*[busyBuffer]byte)
	defer busyBuffers.Put(buffer)
	defer c.conns[from].SetReadDeadline(time.Time{})
	for busy := true; busy; {
		c.conns[from].SetReadDeadline(time.Now().Add(idleAfter))
		n, err := c.pass(from, buffer[:])
		busy = n > 0
		for err == nil {
			_, err = c.pass(from, buffer[:])
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return nil
}

// pass does one read and one write, and returns the read's error. A failed write
// ends nothing yet: the side that is gone may have left a last word to be read.
func (c *copier) pass(from Side, buffer []byte) (int, error) {
	n, err := c.conns[from].Read(buffer)
	if n == 0 {
		return 0, err
	}
	to, gone := from.other(), false
	c.locked(func() {
		c.status.carried(from, n, time.Now())
		c.tap.Saw(from, buffer[:n])
		gone = c.status.Broken[to]
	})
	if gone {
		return n, err
	}
	c.writes[to].Add(1)
	defer c.writes[to].Add(1)
	if written, failure := c.conns[to].Write(buffer[:n]); failure != nil {
		c.locked(func() {
			c.status.Discarded[to] += n - written
			c.status.closed(to, true, time.Now())
		})
		c.resetIfDrained(to)
	}
	return n, err
}

// finish passes on the way that a side ended.
func (c *copier) finish(from Side, err error) {
	to := from.other()
	c.locked(func() {
		c.status.drained[from] = true
		if !errors.Is(err, net.ErrClosed) {
			c.status.closed(from, !errors.Is(err, io.EOF), time.Now())
			if from == Client {
				c.tap.ClientDone(c.status.Ending)
			}
		}
	})
	if errors.Is(err, io.EOF) {
		c.awaitWrite(from)
	}
	if c.resetIfDrained(from) {
		return
	}
	// After any other error the relay has closed it, and is closing the other.
	if errors.Is(err, io.EOF) && errors.Is(socket.CloseWrite(c.conns[to]), errors.ErrUnsupported) {
		c.conns[to].Close()
	}
}

// awaitWrite lets a write to side end. It may have taken a reset, which leaves a read only an orderly end to find.
// One that goes on for long is blocked, and has taken none.
func (c *copier) awaitWrite(side Side) {
	write := c.writes[side].Load()
	for end := time.Now().Add(idleAfter); write%2 == 1 && c.writes[side].Load() == write && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// leave is a direction's last step. That of the second ends the tunnel.
func (c *copier) leave() {
	if c.left.Add(1) == int32(len(c.conns)) {
		defer c.done()
		c.conns[Client].Close()
		c.conns[Server].Close()
		c.locked(func() { c.tap.Ended(c.status.Ending) })
	}
}

// resetIfDrained ends the tunnel if side is gone and has nothing more to say.
func (c *copier) resetIfDrained(side Side) (over bool) {
	c.locked(func() { over = c.status.Broken[side] && c.status.drained[side] })
	if over {
		c.reset()
	}
	return over
}

func (c *copier) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}
