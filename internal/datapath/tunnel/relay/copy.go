package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
)

// A direction waits for bytes in a small buffer of its own, and borrows a large
// one only while they keep coming, so that an idle tunnel stays cheap.
const (
	idleBuffer = 512
	busyBuffer = 32 << 10
	// busyLife is how long the large buffer is kept before the direction looks whether it is still needed.
	busyLife = 100 * time.Millisecond
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBuffer]byte) }}

// A copier relays any pair of connections, with a goroutine for each direction.
type copier struct {
	conns [2]net.Conn
	// sending says that bytes from the client are being written.
	sending atomic.Bool

	mu  sync.Mutex
	tap Tap
	ledger
}

func newCopier(client, server net.Conn, tap Tap) *copier {
	return &copier{conns: [2]net.Conn{client, server}, tap: tap, ledger: ledger{lastServer: time.Now()}}
}

// run relays until both sides have finished or ctx ends, and closes both.
func (c *copier) run(ctx context.Context) {
	stop := context.AfterFunc(ctx, c.abort)
	var upload sync.WaitGroup
	upload.Go(func() { c.pump(Client) })
	c.pump(Server)
	upload.Wait()
	c.Aborted = !stop() || c.Panic != ""
	c.conns[Client].Close()
	c.conns[Server].Close()
	c.tap.Ended(c.Ending)
}

func (c *copier) undelivered() bool {
	return c.sending.Load() || socket.Unacknowledged(c.conns[Server])
}

func (c *copier) abort() {
	finished := false
	c.locked(func() { finished = c.clientFinished() })
	if finished {
		c.conns[Server].Close()
	}
	c.reset()
}

func (c *copier) reset() {
	socket.Reset(c.conns[Client])
	socket.Reset(c.conns[Server])
}

// pump carries one direction to its end.
func (c *copier) pump(from Side) {
	defer func() {
		if cause := recover(); cause != nil {
			c.locked(func() { c.Panic = fmt.Sprint(cause) })
			c.reset()
		}
	}()
	idle := make([]byte, idleBuffer)
	var err error
	for err == nil {
		var n int
		n, err = c.pass(from, idle)
		if n == len(idle) && err == nil {
			err = c.burst(from)
		}
	}
	c.finish(from, err)
}

// burst passes bytes through a borrowed buffer for a while.
func (c *copier) burst(from Side) (err error) {
	buffer := busyBuffers.Get().(*[busyBuffer]byte)
	defer busyBuffers.Put(buffer)
	c.conns[from].SetReadDeadline(time.Now().Add(busyLife))
	defer c.conns[from].SetReadDeadline(time.Time{})
	for err == nil {
		_, err = c.pass(from, buffer[:])
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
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
	if from == Client {
		c.sending.Store(true)
		defer c.sending.Store(false)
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
			c.closed(from, !errors.Is(err, io.EOF), time.Now())
			if from == Client {
				c.tap.ClientDone(c.Ending)
			}
		}
	})
	if c.resetIfDrained(from) {
		return
	}
	// After any other error the relay has closed it, and is closing the other.
	if errors.Is(err, io.EOF) && errors.Is(socket.CloseWrite(c.conns[to]), errors.ErrUnsupported) {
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
