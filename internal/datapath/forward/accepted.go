package forward

import (
	"net"
	"sync"
)

// An accepted is a net.Listener for connections that have been accepted already.
type accepted struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newAccepted() *accepted {
	return &accepted{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// give closes conn if nobody accepts any more.
func (h *accepted) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	}
}

func (h *accepted) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *accepted) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (*accepted) Addr() net.Addr { return new(net.TCPAddr) }
