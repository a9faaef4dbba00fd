package proxy

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/forward"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// A failed accept, most often for want of descriptors, is tried again after a pause that doubles between these.
	leastAcceptPause = 5 * time.Millisecond
	mostAcceptPause  = 250 * time.Millisecond
	// headerTimeout bounds the head of a request.
	headerTimeout = 10 * time.Second
	// idleTimeout ends a plain HTTP connection with no request. It is longer than clients keep one.
	idleTimeout = 5 * time.Minute
	// firstRequestGrace lets a client that has just connected send its request before a drain turns it away.
	firstRequestGrace = 50 * time.Millisecond
)

var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// accept receives clients until the listener is closed.
func (s *Server) accept(listener net.Listener) error {
	for pause := time.Duration(0); ; {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			pause = 0
			s.receive(socket.Lean(conn))
		case s.draining.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			if pause == 0 {
				s.events.Emit(inspect.Notice{Reason: "accept_failed", Detail: sanitize.Error(err) + "; new clients wait until that passes"})
			}
			pause = min(max(2*pause, leastAcceptPause), mostAcceptPause)
			time.Sleep(pause)
		}
	}
}

// A clientConn is one connection while it speaks HTTP to the proxy.
type clientConn struct {
	server *Server
	client *client
	conn   net.Conn
	reader *bufio.Reader
	// plain is nil until the first plain request.
	plain *forward.Plain
	// more says that the last request may be followed by another, and taken that a CONNECT has taken the connection over.
	more, taken bool
}

// receive serves a connection's requests in the background.
func (s *Server) receive(conn net.Conn) {
	terms := s.config.Terms(addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr()))
	s.tasks.Go((&clientConn{server: s, client: s.admit(conn.RemoteAddr(), terms), conn: conn}).serve)
}

func (c *clientConn) serve() {
	c.reader = readers.Get().(*bufio.Reader)
	c.reader.Reset(c.conn)
	defer c.close()
	defer context.AfterFunc(c.server.ctx, func() { socket.Reset(c.conn) })()
	ctx := context.WithValue(c.server.ctx, http.LocalAddrContextKey, c.conn.LocalAddr())
	for c.more = true; c.more; {
		c.more = false
		switch req := c.readRequest(); {
		case req == nil:
		case req.Method == http.MethodConnect:
			c.connect(req.WithContext(ctx))
		case req.URL.IsAbs():
			c.forward(req.WithContext(ctx))
		default:
			c.local(req.WithContext(ctx))
		}
	}
}

// readRequest returns nil if the client has left, or has been refused.
func (c *clientConn) readRequest() *http.Request {
	if c.plain != nil {
		c.conn.SetReadDeadline(time.Now().Add(idleTimeout))
		if c.plain.AwaitRequest() != nil {
			return nil
		}
	}
	c.conn.SetReadDeadline(time.Now().Add(headerTimeout))
	stop := socket.Hurry(c.server.draining, c.conn, firstRequestGrace)
	req, err := http1.ReadRequest(c.reader)
	stop()
	c.conn.SetReadDeadline(time.Time{})
	switch {
	case errors.Is(err, http1.ErrTooLong):
		c.refuse(c.server.refuse(http.StatusRequestHeaderFieldsTooLarge, "bad_request", err.Error()))
	case errors.Is(err, http1.ErrMalformed):
		c.refuse(c.server.refuse(http.StatusBadRequest, "bad_request", err.Error()+"; a proxy's URL starts with http://"))
	}
	return req
}

// route reports false if it has dealt with the request.
func (c *clientConn) route(req *http.Request) (dial.Route, bool) {
	route, refused := c.server.route(req, c.client)
	switch {
	case refused != nil:
		c.refuse(refused)
	case c.speaksToParent(req, route):
		c.joinParent(req, route)
	default:
		return route, true
	}
	return route, false
}

// takeOver leaves the connection to the caller, and returns the bytes that came behind the request's head.
func (c *clientConn) takeOver() []byte {
	early, _ := c.reader.Peek(c.reader.Buffered())
	early = slices.Clone(early)
	if c.plain != nil {
		c.plain.Release()
	} else {
		c.reader.Reset(nil)
		readers.Put(c.reader)
	}
	c.taken = true
	return early
}

// connect hands the connection to the steps of a CONNECT.
func (c *clientConn) connect(req *http.Request) {
	if route, ok := c.route(req); ok {
		c.server.connect(connectRequest{client: c.client, route: route, conn: c.conn, early: c.takeOver(), answer: c.answer})
	}
}

// forward serves a request that has a whole URL.
func (c *clientConn) forward(req *http.Request) {
	route, ok := c.route(req)
	if !ok {
		return
	}
	if c.plain == nil {
		c.plain = c.server.forwarder.NewPlain(c.conn, c.reader)
	}
	var err error
	c.more, err = c.plain.Serve(req, route)
	refused := c.server.forbidden(err)
	if failure, unsent := errors.AsType[*probe.Failure](err); unsent {
		if failure.Challenges != nil { // Any other has been reported.
			refused = c.server.failed(c.client, failure, 0)
		} else {
			refused = refusalFor(probe.Complete(failure.Path, failure.Fault))
		}
	}
	// A client that does not know of the proxy would take a page of ours for the server's. Closing resets it.
	if refused != nil && (!c.server.config.Transparent || refused.status < http.StatusInternalServerError) {
		c.refuse(refused)
	}
}

func (c *clientConn) close() {
	switch {
	case c.taken:
		return
	case c.plain != nil:
		c.plain.Close()
	default:
		c.conn.Close()
	}
	c.client.done()
}
