package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

// lastBytesWait is how long a connection that was answered with an error waits for the end of the request's body.
const lastBytesWait = 50 * time.Millisecond

type http1Conn struct {
	conn   *meter
	login  *dial.ParentLogin
	budget *budget.Budget
	reader *bufio.Reader
	writer *bufio.Writer
	// busy lasts from the reservation to the end of an exchange that leaves the connection fit for another.
	busy bool
}

func newHTTP1(conn *meter, login *dial.ParentLogin, b *budget.Budget) *http1Conn {
	return &http1Conn{conn: conn, login: login, budget: b, reader: bufio.NewReader(conn), writer: bufio.NewWriter(conn)}
}

// An http1Exchange is one request, and the body of its reply.
type http1Exchange struct {
	on    *http1Conn
	ctx   context.Context
	reply *http.Response
	body  io.Reader
	ended bool // the reply has been read to its end

	// keepOpen takes back the closing of the connection when ctx ends.
	keepOpen func() bool
	// written closes when the request has been, or has failed to be. Then keepWriting
	// takes back the passing on of a half-close, and is nil if the request was not written whole.
	written     chan struct{}
	keepWriting func() bool
}

func (c *http1Conn) roundTrip(call Call) (*http.Response, error) {
	x := &http1Exchange{on: c, ctx: call.Context(), written: make(chan struct{})}
	x.keepOpen = context.AfterFunc(x.ctx, func() { c.conn.Close() })
	if call.Body == nil {
		x.write(call)
	} else {
		go x.write(call)
	}
	reply, err := x.readHead(call)
	if unparsed, ok := errors.AsType[*http1.UnparsedError](err); ok {
		return x.passRaw(unparsed), nil
	} else if err != nil {
		c.conn.Close()
		return nil, err
	}
	x.reply, x.body, x.ended = reply, reply.Body, reply.Body == http.NoBody
	reply.Body = x
	return reply, nil
}

// write leaves its errors for the reader to meet, which may learn more: an alert, or an early reply.
func (x *http1Exchange) write(call Call) {
	defer close(x.written)
	target, proto, header := x.headOf(call.Request)
	http1.WriteRequestHead(x.on.writer, call.Method, target, proto, header)
	if x.on.writer.Flush() != nil {
		return
	}
	if call.Body != nil {
		buffer := x.on.budget.Borrow(-1)
		defer x.on.budget.Return(buffer)
		_, readErr, writeErr := http1.CopyBody(x.on.writer, call.Body, buffer, call.ContentLength < 0, func() http.Header { return call.Trailer })
		if readErr != nil {
			_ = x.on.conn.CloseWrite() // The origin sees the body cut short, as it would with no proxy.
		}
		if readErr != nil || writeErr != nil {
			return
		}
		if call.Sent != nil {
			call.Sent()
		}
	}
	x.keepWriting = func() bool { return true }
	if call.HalfClosed != nil {
		x.keepWriting = context.AfterFunc(call.HalfClosed, func() { _ = x.on.conn.CloseWrite() })
	}
}

// headOf adds what a request lacks that came over HTTP/2, or that goes to a parent.
func (x *http1Exchange) headOf(req *http.Request) (target, proto string, header http.Header) {
	target, proto, header = req.RequestURI, req.Proto, req.Header
	if req.ProtoMajor != 1 {
		proto, header = "HTTP/1.1", maps.Clone(header)
		header.Set("Host", req.Host)
		if req.ContentLength < 0 {
			header.Set("Transfer-Encoding", "chunked")
		} else if req.Body != nil || req.Method == http.MethodPost {
			header.Set("Content-Length", strconv.FormatInt(req.ContentLength, 10))
		}
	}
	if x.on.login == nil {
		return target, proto, header
	}
	if login := x.on.login.Authorization(); login != "" {
		header = maps.Clone(header)
		header.Set("Proxy-Authorization", login)
	}
	return "http://" + req.Host + target, proto, header
}

// readHead returns the final reply, and passes interim ones on.
func (x *http1Exchange) readHead(call Call) (*http.Response, error) {
	for {
		reply, err := http1.ReadResponse(x.on.reader, call.Request)
		if err != nil || reply.StatusCode >= http.StatusOK {
			return reply, err
		}
		if call.Interim == nil {
			continue
		}
		if err := call.Interim(reply); err != nil {
			return nil, err
		}
	}
}

func (x *http1Exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	x.ended = x.ended || errors.Is(err, io.EOF)
	return n, err
}

// Close does not read the rest of the reply. The connection then stays busy, and is closed on release.
func (x *http1Exchange) Close() error {
	clean := x.ended && !x.reply.Close && x.awaitWritten() && x.keepWriting != nil
	if task.Closed(x.written) && x.keepWriting != nil {
		clean = x.keepWriting() && clean
	}
	x.on.busy = !x.keepOpen() || !clean || x.reply.Request.Close || x.on.reader.Buffered() > 0
	return nil
}

// awaitWritten lets an origin that has accepted a request ahead of its end have the rest.
func (x *http1Exchange) awaitWritten() bool {
	if task.Closed(x.written) {
		return true
	}
	var impatient <-chan time.Time
	if x.reply.StatusCode >= http.StatusMultipleChoices {
		impatient = time.After(lastBytesWait)
	}
	select {
	case <-x.written:
		return true
	case <-impatient:
	case <-x.ctx.Done():
	}
	return false
}

// A Raw is the body of a reply after which the connection is only bytes: a 101, or
// one that cannot be parsed, whose status is 0. Reading starts with the reply's own head.
type Raw struct {
	io.Reader
	exchange *http1Exchange
}

func (x *http1Exchange) passRaw(unparsed *http1.UnparsedError) *http.Response {
	reply := &http.Response{Body: &Raw{io.MultiReader(strings.NewReader(unparsed.Bytes), x.on.reader), x}}
	if errors.Is(unparsed, http1.ErrSwitched) {
		reply.StatusCode = http.StatusSwitchingProtocols
	}
	return reply
}

func (r *Raw) Write(p []byte) (int, error) {
	<-r.exchange.written
	return r.exchange.on.conn.Write(p)
}

// CloseWrite passes a half-close on.
func (r *Raw) CloseWrite() error {
	<-r.exchange.written
	return r.exchange.on.conn.CloseWrite()
}

// Close closes the connection.
func (r *Raw) Close() error { return r.exchange.on.conn.Close() }
