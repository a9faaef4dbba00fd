package proxy

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A plainCall is a request with a whole URL in place of a CONNECT.
type plainCall struct {
	// path and connection are as the client wrote them. Connection is kept only for an upgrade.
	path       string
	connection []string
	upload     *upload
	// failure is why there is no reply, or only part of one.
	failure        error
	sent, received int64
}

// servePlain has goproxy forward the request, and mends how it ends: goproxy
// would answer a failure with a 500 that quotes the URL, and pass a cut body as whole.
func (d *door) servePlain(call *call, req *http.Request) {
	s := d.server
	call.plain = &plainCall{path: rawPath(req), upload: watchUpload(call.ResponseWriter, req)}
	if asksForUpgrade(req.Header) {
		call.plain.connection = req.Header["Connection"]
	}
	defer func() {
		cause := recover()
		s.notePanic(cause)
		if upload := call.plain.upload; upload != nil {
			call.plain.sent += upload.read.Load()
		}
		s.emit(inspect.Transfer{Time: time.Now(), Target: call.target, Plain: true, Sent: call.plain.sent, Received: call.plain.received})
		refused, isRefusal := errors.AsType[*refusal](call.plain.failure)
		switch {
		case call.hijacked: // An upgraded connection has ended.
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
	trailer := req.Trailer // The values arrive later.
	req = req.Clone(req.Context())
	req.Close, req.Trailer = false, trailer
	viaParent := route.parent != nil && route.plain
	keepRequest(req, call.plain.path, viaParent)
	if req.Body = nil; call.plain.upload != nil {
		req.Body = call.plain.upload
	}
	req.Header["Connection"] = call.plain.connection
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
	if reply.StatusCode == http.StatusSwitchingProtocols {
		client, _, _ := call.Hijack()
		call.plain.sent, call.plain.received = s.switchProtocols(client, reply)
		panic(http.ErrAbortHandler)
	}
	reply.Header.Del("Connection")
	reply.Header.Del("Keep-Alive")
	call.visit.overtaken.Store(call.plain.upload.overtaken(reply.Header))
	reply.Body = &tally{ReadCloser: reply.Body, call: call.plain}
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

// A tally counts the bytes of a reply's body, and keeps its error.
type tally struct {
	io.ReadCloser
	call *plainCall
}

func (t *tally) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if t.call.received += int64(n); err != nil && !errors.Is(err, io.EOF) {
		t.call.failure = err
	}
	return n, err
}
