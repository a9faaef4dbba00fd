// Package dispatch is the one user of goproxy, which sorts the requests that come to the
// proxy's port: a CONNECT, a request with a whole URL, or one for the proxy itself.
//
// goproxy's own forwarding and decryption are not used. Both can pass a cut body as whole.
package dispatch

import (
	"bufio"
	"context"
	"io"
	"log"
	"net"
	"net/http"

	"github.com/elazarl/goproxy"
)

// A Client takes one request, by the method that fits it, and answers it on its own connection.
type Client interface {
	Connect(*http.Request)
	Forward(*http.Request)
	Local(*http.Request)
}

type clientKey struct{}

func clientOf(req *http.Request) Client { return req.Context().Value(clientKey{}).(Client) }

// A Dispatcher is safe for concurrent use.
type Dispatcher struct{ proxy *goproxy.ProxyHttpServer }

// New returns a dispatcher.
func New() *Dispatcher {
	// A literal, not goproxy's constructor: its defaults read HTTPS_PROXY, skip verification and log whole URLs.
	proxy := &goproxy.ProxyHttpServer{
		Logger:          log.New(io.Discard, "", 0),
		NonproxyHandler: http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { clientOf(req).Local(req) }),
	}
	hijack := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: func(req *http.Request, _ net.Conn, _ *goproxy.ProxyCtx) {
		clientOf(req).Connect(req)
	}}
	proxy.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return hijack, host })
	proxy.OnRequest().DoFunc(func(req *http.Request, _ *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		clientOf(req).Forward(req)
		return req, &http.Response{Body: http.NoBody} // Any reply keeps goproxy from forwarding it too.
	})
	return &Dispatcher{proxy}
}

// Dispatch hands req, which came on conn, to client.
func (d *Dispatcher) Dispatch(ctx context.Context, client Client, conn net.Conn, req *http.Request) {
	d.proxy.ServeHTTP(answered{conn}, req.WithContext(context.WithValue(ctx, clientKey{}, client)))
}

// answered is goproxy's writer for a request that its client answers.
type answered struct{ conn net.Conn }

func (answered) Header() http.Header         { return http.Header{} }
func (answered) WriteHeader(int)             {}
func (answered) Write(p []byte) (int, error) { return len(p), nil }

func (a answered) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return a.conn, new(bufio.ReadWriter), nil
}
