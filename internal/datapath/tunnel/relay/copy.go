package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// A direction waits for bytes in a small buffer of its own, and borrows a large
// one only while they keep coming, so that an idle tunnel stays cheap.
const (
	idleBuffer = 2 << 10
	busyBuffer = 64 << 10
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBuffer]byte) }}

// A copier is the portable twin of the event loop.
type copier struct {
	conns [2]net.Conn

	mu  sync.Mutex
	tap Tap
	ledger
}

// Copy relays until both sides have finished or ctx ends, and closes both.
func Copy(ctx context.Context, client, server net.Conn, tap Tap) {
	c := &copier{conns: [2]net.Conn{client, server}, tap: tap, ledger: ledger{lastServer: time.Now()}}
	stop := context.AfterFunc(ctx, c.reset)
	var upload sync.WaitGroup
	upload.Go(func() { c.pump(Client) })
	c.pump(Server)
	upload.Wait()
	c.Aborted = !stop() || c.Panic != nil
	client.Close()
	server.Close()
	tap.Ended(c.Ending)
}

func (c *copier) reset() {
	Reset(c.conns[Client])
	Reset(c.conns[Server])
}

// pump carries one direction to its end.
func (c *copier) pump(from Side) {
	defer func() {
		if cause := recover(); cause != nil {
			c.locked(func() { c.Panic = cause })
			c.reset()
		}
	}()
	idle := make([]byte, idleBuffer)
	var err error
	for err == nil {
		var n int
		if n, err = c.pass(from, idle); n == len(idle) && err == nil {
			err = c.burst(from)
		}
	}
	c.finish(from, err)
}

// burst passes bytes through a borrowed buffer until they slow down.
func (c *copier) burst(from Side) error {
	buffer := busyBuffers.Get().(*[busyBuffer]byte)
	defer busyBuffers.Put(buffer)
	for {
		if n, err := c.pass(from, buffer[:]); n < busyBuffer/4 || err != nil {
			return err
		}
	}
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
		c.carried(from, n, time.Now())
		c.tap.Saw(from, buffer[:n])
		gone = c.Broken[to]
	})
	if gone {
		return n, err
	}
	if _, failure := c.conns[to].Write(buffer[:n]); failure != nil {
		c.locked(func() { c.closed(to, true, time.Now()) })
		c.resetIfDrained(to)
	}
	return n, err
}

// finish passes on the way that a side ended.
func (c *copier) finish(from Side, err error) {
	to := from.other()
	c.locked(func() {
		c.drained[from] = true
		if !errors.Is(err, net.ErrClosed) {
			if c.closed(from, !errors.Is(err, io.EOF), time.Now()); from == Client {
				c.tap.ClientDone(c.Ending)
			}
		}
	})
	if c.resetIfDrained(from) {
		return
	}
	switch half, ok := c.conns[to].(interface{ CloseWrite() error }); {
	case !errors.Is(err, io.EOF): // The relay has closed it, and is closing the other.
	case ok:
		_ = half.CloseWrite() // If that side is gone, its own direction finds out.
	default:
		c.conns[to].Close()
	}
}

// resetIfDrained ends the tunnel if side is gone and has nothing more to say.
func (c *copier) resetIfDrained(side Side) (over bool) {
	c.locked(func() { over = c.Broken[side] && c.drained[side] })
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
