package link

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// A stream is either end's side of a CONNECT.
type stream interface {
	io.ReadWriteCloser
	CancelRead(quic.StreamErrorCode)
	CancelWrite(quic.StreamErrorCode)
	SetWriteDeadline(time.Time) error
}

// A tunnel is a stream that behaves as a TCP connection, with half-closes and resets.
type tunnel struct {
	stream stream
	conn   *quic.Conn
	// memory has admitted the tunnel, which leaves it when it is closed.
	memory *budget.Budget
	// ended is called once, when the tunnel is closed. Cut says that it failed because the whole connection did.
	ended       func(cut bool)
	closed, cut atomic.Bool

	// Reads come through a pipe, whose deadlines are safe. One on the stream could
	// strike inside the header of a frame, and quic-go would then lose its place.
	incoming net.Conn
	// readError is set before the pipe's other end closes.
	readError error
	writing   sync.Mutex
}

func newTunnel(s stream, conn *quic.Conn, memory *budget.Budget, ended func(cut bool)) *tunnel {
	incoming, feed := net.Pipe()
	t := &tunnel{stream: s, conn: conn, memory: memory, ended: ended, incoming: incoming}
	go t.receive(feed)
	return t
}

func (t *tunnel) receive(feed net.Conn) {
	defer feed.Close()
	w := newWindow(t.memory)
	defer w.growth.Shrink(0)
	for t.readError == nil {
		// An empty read waits for the next frame, so an idle tunnel holds no buffer.
		w.growth.Wait()
		_, t.readError = t.stream.Read(nil)
		w.growth.Resume()
		if t.readError != nil {
			return
		}
		buffer := t.memory.Borrow(-1)
		n, err := t.stream.Read(buffer[:min(len(buffer), w.room())])
		if n > 0 {
			_, _ = feed.Write(buffer[:n]) // It fails once the tunnel is closed, and so does the next read.
		}
		t.memory.Return(buffer)
		t.readError = err
		time.Sleep(w.pause(n, t.conn.ConnectionStats().SmoothedRTT, time.Now()))
	}
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.incoming.Read(p)
	if errors.Is(err, io.EOF) {
		err = t.readError
	}
	return n, t.socketError("read", err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	n, err := t.stream.Write(p)
	traceOf(t.conn).wrote()
	return n, t.socketError("write", err)
}

// socketError returns what a socket would have in place of err.
func (t *tunnel) socketError(op string, err error) error {
	switch {
	case err == nil:
		return nil
	case t.closed.Load():
		err = net.ErrClosed
	case err == io.EOF: //nolint:errorlint // Only the bare one is an orderly end.
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = os.ErrDeadlineExceeded
	case errors.Is(err, net.ErrClosed): // So quic-go marks the errors of a whole connection.
		t.cut.Store(true)
		fallthrough
	default:
		err = syscall.ECONNRESET
	}
	return &net.OpError{Op: op, Net: Scheme, Err: err}
}

// CloseWrite ends this end's direction.
func (t *tunnel) CloseWrite() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	return t.socketError("close", t.stream.Close())
}

// Close still delivers what was written.
func (t *tunnel) Close() error {
	t.end(func() {
		_ = t.stream.SetWriteDeadline(time.Unix(1, 0)) // A write under way would hold the lock.
		_ = t.CloseWrite()
	})
	return nil
}

// Reset closes the tunnel so that the other end cannot take it for an orderly end.
func (t *tunnel) Reset() {
	t.end(func() {
		// As over TCP, a server's last words come before its reset.
		if atGateway, ok := t.stream.(*http3.Stream); ok {
			atGateway.QUICStream().SetReliableBoundary()
		}
		t.stream.CancelWrite(quic.StreamErrorCode(http3.ErrCodeConnectError))
	})
}

func (t *tunnel) end(endWriting func()) {
	if t.closed.Swap(true) {
		return
	}
	endWriting()
	t.stream.CancelRead(cancelled)
	t.incoming.Close()
	t.memory.Leave()
	t.ended(t.cut.Load())
}

func (t *tunnel) LocalAddr() net.Addr  { return t.conn.LocalAddr() }
func (t *tunnel) RemoteAddr() net.Addr { return t.conn.RemoteAddr() }

func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}

func (t *tunnel) SetReadDeadline(at time.Time) error {
	_ = t.incoming.SetReadDeadline(at) // It fails once the stream has ended, when no read waits any more.
	return nil
}

func (t *tunnel) SetWriteDeadline(at time.Time) error { return t.stream.SetWriteDeadline(at) }
