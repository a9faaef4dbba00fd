package forward

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

const (
	// watchAfter is how long a request may take before someone listens for its client leaving.
	watchAfter = 50 * time.Millisecond
	// drainGrace lets a request that is on its way arrive before a drain closes its idle connection.
	drainGrace = 250 * time.Millisecond
)

var writers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

// An http1Client is a client's connection while it speaks HTTP/1. Requests are served one by one, on the caller's goroutine.
type http1Client struct {
	forwarder *Forwarder
	conn      net.Conn
	reader    *bufio.Reader
	// plain says that its requests are for the proxy, and each may name another host.
	plain bool
	// ctx ends when the client is gone, and halfClosed when it has only shut its sending side.
	ctx, halfClosed context.Context
	left, shut      context.CancelFunc
	keepOpen        func() bool
	// released ends when the forwarder has let go of the connection.
	released context.Context
	letGo    context.CancelFunc

	// watcher waits for the client's next bytes during a slow request, and sends the outcome to watched.
	watcher  *time.Timer
	watching bool
	watched  chan error
	// upload is the body of the latest request, or nil.
	upload *upload
	// hangsUp says that the latest reply is the last.
	hangsUp bool
}

func (f *Forwarder) newHTTP1Client(conn net.Conn, reader *bufio.Reader) *http1Client {
	c := &http1Client{forwarder: f, conn: conn, reader: reader, watched: make(chan error, 1)}
	c.ctx, c.left = context.WithCancel(f.config.Tasks.Context())
	c.halfClosed, c.shut = context.WithCancel(context.Background())
	c.released, c.letGo = context.WithCancel(context.Background())
	c.keepOpen = context.AfterFunc(c.ctx, func() { socket.Reset(conn) })
	c.watcher = time.AfterFunc(time.Hour, c.watch)
	c.watcher.Stop()
	return c
}

// release lets go of the connection, and leaves it open.
func (c *http1Client) release() {
	c.keepOpen()
	c.left()
	c.shut()
	c.letGo()
}

func (c *http1Client) watch() {
	_, err := c.reader.Peek(1)
	c.watched <- err
	switch {
	case errors.Is(err, io.EOF): // That may be all it does until it has the reply.
		c.shut()
		c.forwarder.halfClosed.Store(c, nil)
		context.AfterFunc(c.released, func() { c.forwarder.halfClosed.Delete(c) })
	case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
		c.left()
	}
}

// nextByte waits until the client has sent more. Only then may the reader be used.
func (c *http1Client) nextByte() error {
	if c.watching {
		c.watching = false
		return <-c.watched
	}
	_, err := c.reader.Peek(1)
	return err
}

// awaitRequest is nextByte for a connection that is idle, and that a drain may close.
func (c *http1Client) awaitRequest() error {
	defer socket.Hurry(c.forwarder.config.Draining, c.conn, drainGrace)()
	return c.nextByte()
}

// An outcome is what became of one request.
type outcome struct {
	// reply is nil if there was none. Then err may be a failure to connect, and the client has been sent no final reply.
	reply *resume.Reply
	err   error
	// last says that the connection can carry no other request.
	last           bool
	sent, received int64
}

// serve forwards a request whose target is in origin form.
func (c *http1Client) serve(req *http.Request, transport *resume.Transport) outcome {
	o := c.send(req, transport)
	if o.passable() {
		o.received, o.err = c.writeReply(o.reply)
	}
	return c.finish(o)
}

// passable reports whether there is a reply for the caller to pass on.
func (o outcome) passable() bool { return o.reply != nil && o.reply.Raw == nil }

// send gets the head of the reply ready for the client. If the connection leaves HTTP, it serves that to its end. The caller must call finish.
func (c *http1Client) send(req *http.Request, transport *resume.Transport) (o outcome) {
	o.last = req.Close
	prepareRequest(req)
	c.upload = nil
	if req.Body == nil {
		c.watcher.Reset(watchAfter)
	} else {
		c.upload = c.watchUpload(req)
	}

	call := upstream.Call{Request: req.WithContext(c.ctx), HalfClosed: c.halfClosed, Interim: c.interimWriter(req), Sent: c.upload.delivered}
	o.reply, o.err = transport.RoundTrip(call)
	if o.err != nil {
		o.last = true
		return o
	}
	if o.reply.Raw != nil {
		o.last = true
		o.received, o.err = c.passRaw(o.reply)
		return o
	}
	// A reply that is ahead of its request is the connection's last.
	o.last = o.last || o.reply.Close || !c.upload.ended() || c.forwarder.config.Draining.Err() != nil
	c.hangsUp = o.last
	prepareReply(o.reply.Response, req, o.last)
	return o
}

func (c *http1Client) finish(o outcome) outcome {
	if o.passable() {
		c.watching = !o.last && !c.watcher.Stop()
	}
	if o.reply != nil {
		o.reply.Body.Close()
	}
	o.sent = c.upload.count()
	c.upload.delivered()
	return o
}

// interimWriter passes on 1xx replies (RFC 9110, section 15.2), and only the first 100 if the request is sent again.
func (c *http1Client) interimWriter(req *http.Request) func(*http.Response) error {
	if !req.ProtoAtLeast(1, 1) {
		return nil
	}
	continued := false
	return func(interim *http.Response) error {
		if interim.StatusCode == http.StatusContinue {
			if continued {
				return nil
			}
			continued = true
		}
		w := bufio.NewWriter(c.conn)
		dropHopFields(interim.Header)
		http1.WriteResponseHead(w, interim)
		return w.Flush()
	}
}

func (c *http1Client) writeReply(reply *resume.Reply) (int64, error) {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(c.conn)
	http1.WriteResponseHead(w, reply.Response)
	if !reply.AtHand {
		if err := w.Flush(); err != nil {
			return 0, err
		}
	}
	budget := c.forwarder.config.Budget
	buffer := budget.Borrow(reply.Expected)
	defer budget.Return(buffer)
	n, readErr, writeErr := http1.CopyBody(w, reply.Body, buffer, len(reply.TransferEncoding) > 0, func() http.Header { return reply.Trailer })
	return n, errors.Join(readErr, writeErr)
}

// close ends the connection in the way that fits the last request's error.
func (c *http1Client) close(err error) {
	defer c.release()
	switch {
	case errors.Is(err, resume.ErrUnterminated): // The origin sent no close_notify, so neither do we.
		socket.Bottom(c.conn).Close()
	case err != nil || c.ctx.Err() != nil:
		socket.Reset(c.conn)
	case c.hangsUp && socket.CloseWrite(c.conn) == nil:
		dropLeftovers(socket.Bottom(c.conn), c.upload.ended())
	default:
		c.conn.Close()
	}
}
