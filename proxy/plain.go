package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/parent"
	"github.com/tlsmedic/tlsmedic/internal/relay"
	"github.com/tlsmedic/tlsmedic/internal/resume"
	"github.com/tlsmedic/tlsmedic/internal/upstream"
)

// A plainCall is a request with a whole URL in place of a CONNECT.
type plainCall struct {
	path string // as the client wrote it
	// failure is why there is no reply, or only part of one.
	failure        error
	sent, received atomic.Int64
}

// servePlain has goproxy forward the request, and mends how it ends: goproxy
// would answer a failure with a 500 that quotes the URL, and pass a cut body as whole.
func (d *door) servePlain(call *call, req *http.Request) {
	s := d.server
	call.plain = &plainCall{path: rawPath(req)}
	defer func() {
		cause := recover()
		s.notePanic(cause)
		s.emit(inspect.Transfer{Time: time.Now(), Target: call.target, Plain: true, Sent: call.plain.sent.Load(), Received: call.plain.received.Load()})
		refused, isRefusal := errors.AsType[*refusal](call.plain.failure)
		switch {
		case call.hijacked: // A WebSocket has ended.
			call.visit.Close()
		case isRefusal:
			call.refuse(refused)
		case cause != nil || call.plain.failure != nil:
			relay.Reset(call.visit)
			panic(http.ErrAbortHandler)
		}
	}()
	keepOutInventions(call.Header())
	d.goproxy.ServeHTTP(call, req)
}

// forwardPlain is goproxy's way to the origin.
func (s *Server) forwardPlain(req *http.Request, _ *goproxy.ProxyCtx) (*http.Response, error) {
	call := callOf(req)
	route := s.newRoute(req.URL.Scheme, call.target)
	req = req.Clone(req.Context())
	req.Close = false
	viaParent := route.parent != nil && route.plain
	keepRequest(req, call.plain.path, viaParent)
	if req.ContentLength != 0 {
		req.Body = &tally{ReadCloser: req.Body, count: &call.plain.sent}
	} else {
		req.Body = nil
	}
	if viaParent && route.parent.User != nil {
		req.Header.Set("Proxy-Authorization", parent.Authorization(route.parent))
	}

	reply, err := route.newTransport(call.visit.leaseFor(route)).RoundTrip(req)
	if unsent, ok := errors.AsType[*resume.DialError](err); ok { // Only then is a status safe.
		err = refusalFor(route.complete(unsent.Finding))
	} else if err == nil && viaParent && reply.StatusCode == http.StatusProxyAuthRequired {
		reply.Body.Close()
		err = refusalFor(route.report(route.finding(&leg{err: parent.Refusal(reply, route.parent)})))
	}
	if err != nil {
		call.plain.failure = err
		panic(http.ErrAbortHandler)
	}
	if reply.StatusCode != http.StatusSwitchingProtocols {
		reply.Header.Del("Connection")
		reply.Header.Del("Keep-Alive")
		reply.Body = &tally{ReadCloser: reply.Body, count: &call.plain.received, failure: &call.plain.failure}
	}
	return reply, nil
}

func (v *visit) leaseFor(r *route) *upstream.Lease {
	key := upstream.Key{Target: r.target, Plain: r.plain}
	if v.lease == nil || v.key != key {
		if v.lease != nil {
			v.lease.Close()
		}
		v.key, v.lease = key, v.server.lease(key)
	}
	return v.lease
}

// WriteHeader flushes, as Write does: goproxy would hold a slow reply back.
func (c *call) WriteHeader(status int) {
	c.ResponseWriter.WriteHeader(status)
	c.Flush()
}

func (c *call) Write(p []byte) (int, error) {
	defer c.Flush()
	return c.ResponseWriter.Write(p)
}

func (c *call) Flush() { c.ResponseWriter.(http.Flusher).Flush() }

// A tally counts a body's bytes and, if it has a place for one, keeps its error.
type tally struct {
	io.ReadCloser
	count   *atomic.Int64
	failure *error
}

func (t *tally) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.count.Add(int64(n))
	if t.failure != nil && err != nil && !errors.Is(err, io.EOF) {
		*t.failure = err
	}
	return n, err
}
