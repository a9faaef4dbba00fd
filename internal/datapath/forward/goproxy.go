package forward

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"

	"github.com/elazarl/goproxy"

	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
)

// goproxy forwards plain HTTP: it takes the request to our round tripper, and copies the reply's header and body to our writer.

// newPlainProxy uses a literal, since goproxy's constructor reads HTTPS_PROXY, skips verification and logs whole URLs.
func newPlainProxy() *goproxy.ProxyHttpServer {
	// Its own rules for headers would strip Accept-Encoding.
	proxy := &goproxy.ProxyHttpServer{Logger: log.New(io.Discard, "", 0), KeepHeader: true}
	proxy.OnRequest().DoFunc(func(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		ctx.RoundTripper = req.Context().Value(plainKey{}).(*plainExchange)
		return req, nil
	})
	return proxy
}

type plainKey struct{}

// A plainExchange is goproxy's round tripper for one request, and its writer for the reply.
type plainExchange struct {
	client    *http1Client
	transport *resume.Transport
	outcome   outcome

	header http.Header
	out    *bufio.Writer
	// source keeps the error of the reply's body. goproxy only logs that, so a cut body would look whole.
	source trackedReader
}

func (c *http1Client) forwardPlain(req *http.Request, transport *resume.Transport) outcome {
	x := &plainExchange{client: c, transport: transport, header: http.Header{}, out: writers.Get().(*bufio.Writer)}
	defer writers.Put(x.out)
	defer x.out.Reset(nil)
	x.out.Reset(c.conn)

	c.forwarder.plain.ServeHTTP(x, req.WithContext(context.WithValue(req.Context(), plainKey{}, x)))
	if x.outcome.passable() {
		x.outcome.err = x.end()
	}
	return c.finish(x.outcome)
}

var errNoReply = errors.New("there is no reply to pass on")

// RoundTrip keeps the trailer from goproxy, which would announce it a second time.
func (x *plainExchange) RoundTrip(req *http.Request, _ *goproxy.ProxyCtx) (*http.Response, error) {
	if x.outcome = x.client.send(req, x.transport); !x.outcome.passable() {
		return nil, errNoReply
	}
	reply := x.outcome.reply
	x.source.Reader = reply.Body
	return &http.Response{StatusCode: reply.StatusCode, Header: reply.Header, Body: io.NopCloser(&x.source)}, nil
}

func (x *plainExchange) Header() http.Header { return x.header }

// WriteHeader keeps the origin's own status line. With no reply, what goproxy writes is its error page, which no client gets.
func (x *plainExchange) WriteHeader(int) {
	if !x.outcome.passable() {
		return
	}
	head := *x.outcome.reply.Response
	head.Header = x.header
	if http1.WriteResponseHead(x.out, &head); !x.outcome.reply.AtHand {
		_ = x.out.Flush() // The next write meets the same error.
	}
}

// Write sends at once, since goproxy does not flush a body of known length.
func (x *plainExchange) Write(data []byte) (int, error) {
	if !x.outcome.passable() {
		return 0, errNoReply
	}
	var to io.Writer = x.out
	if x.chunked() {
		to = httputil.NewChunkedWriter(x.out)
	}
	n, _ := to.Write(data) // Flush returns the error.
	x.outcome.received += int64(n)
	return n, x.out.Flush()
}

func (x *plainExchange) chunked() bool { return len(x.outcome.reply.TransferEncoding) > 0 }

// end marks the end of a body that is whole, and returns the error of one that is not.
func (x *plainExchange) end() error {
	if err := x.source.err; err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if x.chunked() {
		http1.EndChunks(x.out, x.outcome.reply.Trailer)
	}
	return x.out.Flush()
}
