package upstream

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// continueWait is how long a body waits for "100 Continue", as in curl and Go.
const continueWait = time.Second

type http2Conn struct {
	client *http.ClientConn
	window int64
}

func newHTTP2(conn net.Conn, window int64) (*http2Conn, error) {
	transport := &http.Transport{
		Protocols:             new(http.Protocols),
		DialContext:           func(context.Context, string, string) (net.Conn, error) { return &smallFrames{Conn: conn}, nil },
		DisableCompression:    true,
		ExpectContinueTimeout: continueWait,
		HTTP2:                 &http.HTTP2Config{MaxReceiveBufferPerStream: int(window)},
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // TLS has ended below it.
	client, err := transport.NewClientConn(context.Background(), "http", "origin:80")
	return &http2Conn{client, window}, err
}

func (c *http2Conn) roundTrip(call Call, claim *budget.Window) (*http.Response, error) {
	claim.Wait()
	reply, err := c.client.RoundTrip(untidied(call))
	claim.Resume()
	switch {
	case err != nil:
	case reply.ContentLength >= 0:
		claim.Shrink(reply.ContentLength)
	default:
		reply.Body = &quietBody{reply.Body, claim}
	}
	return reply, err
}

// untidied returns a request that net/http sends as it came. Signatures cover the
// path, the query and the header byte for byte, and net/http would tidy all three.
func untidied(call Call) *http.Request {
	var trace httptrace.ClientTrace
	if call.Interim != nil {
		trace.Got1xxResponse = func(status int, header textproto.MIMEHeader) error {
			return call.Interim(&http.Response{StatusCode: status, Header: http.Header(header)})
		}
	}
	if call.Sent != nil && call.Body != nil {
		trace.WroteRequest = func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				call.Sent()
			}
		}
	}
	req := call.WithContext(httptrace.WithClientTrace(call.Context(), &trace))
	req.URL = &url.URL{Scheme: "https", Host: req.Host, Opaque: req.RequestURI}
	if strings.HasPrefix(req.RequestURI, "//") { // Alone in Opaque, that would be taken for a host.
		req.URL.Opaque = "//" + req.Host + req.RequestURI
	}
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header = maps.Clone(req.Header)
		req.Header["User-Agent"] = []string{""}
	}
	return req
}

// A quietBody has no length, and may be a watch that says nothing for hours.
type quietBody struct {
	io.ReadCloser
	claim *budget.Window
}

func (b *quietBody) Read(p []byte) (int, error) {
	b.claim.Wait()
	defer b.claim.Resume()
	return b.ReadCloser.Read(p)
}
