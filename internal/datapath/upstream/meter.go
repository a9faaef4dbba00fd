package upstream

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// lastWordWait is how long a failed write waits for the reader to find out why. It leaves room for a busy machine.
const lastWordWait = time.Second

// A meter counts a connection's bytes and keeps its first errors.
type meter struct {
	net.Conn
	read, written atomic.Int64
	closed        atomic.Bool
	readEnded     chan struct{}
	// release, if not nil, is called on closing.
	release func()

	mu                sync.Mutex
	readErr, writeErr error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	if m.closed.Load() { // An origin may answer our close_notify by ending its body, as if that were whole.
		return 0, net.ErrClosed
	}
	m.read.Add(int64(n))
	if err != nil && m.keep(&m.readErr, err) {
		close(m.readEnded)
	}
	return n, err
}

// Write holds a failure back for a moment. An origin that sends an alert or an
// early reply and hangs up breaks a large upload first, and net/http would close
// the connection without reading why.
func (m *meter) Write(p []byte) (int, error) {
	m.written.Add(int64(len(p)))
	if m.closed.Load() {
		m.written.Add(-int64(len(p)))
		return 0, net.ErrClosed
	}
	n, err := m.Conn.Write(p)
	if err != nil && m.keep(&m.writeErr, err) {
		select {
		case <-m.readEnded:
		case <-time.After(lastWordWait):
		}
	}
	return n, err
}

func (m *meter) CloseWrite() error { return socket.CloseWrite(m.Conn) }

// Close never waits for an origin that has stopped reading to take close_notify.
func (m *meter) Close() error {
	if m.closed.Swap(true) {
		return nil
	}
	if m.release != nil {
		m.release()
	}
	go m.Conn.Close()
	return nil
}

// keep stores the first error that our own Close did not cause.
func (m *meter) keep(slot *error, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if *slot != nil || m.closed.Load() {
		return false
	}
	*slot = err
	return true
}

func (m *meter) failure() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readErr != nil {
		return m.readErr
	}
	return m.writeErr
}
