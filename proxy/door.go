package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

const (
	// headerLimit and headerTimeout bound the head of a request. net/http adds headerSlack to its limit.
	headerLimit   = 64 << 10
	headerSlack   = 4 << 10
	headerTimeout = 10 * time.Second
	// idleTimeout ends a plain HTTP connection with no request. It is longer than clients keep one.
	idleTimeout = 5 * time.Minute
)

// A door admits clients, and has goproxy dispatch their requests.
type door struct {
	server  *Server
	goproxy *goproxy.ProxyHttpServer
	// draining ends when the door takes no more clients.
	draining context.Context
	shut     context.CancelFunc

	// http serves the others: plain requests, and a CONNECT that comes in pieces.
	http      *http.Server
	others    *handoff
	startHTTP sync.Once
}

// A call is one request at the door, as goproxy's handlers find it in the request's context.
type call struct {
	http.ResponseWriter // nil for a CONNECT that net/http's server has not seen
	visit               *visit
	target              inspect.Target
	hijacked            bool
	// plain is nil for a CONNECT.
	plain *plainCall
}

type (
	callKey  struct{}
	visitKey struct{}
)

func callOf(req *http.Request) *call { return req.Context().Value(callKey{}).(*call) }

func newDoor(s *Server) *door {
	d := &door{server: s, others: newHandoff()}
	d.draining, d.shut = context.WithCancel(s.ctx)
	// A literal, not goproxy's constructor: its defaults read HTTPS_PROXY, skip
	// verification, strip Accept-Encoding and log whole URLs.
	d.goproxy = &goproxy.ProxyHttpServer{Logger: discardLog(), KeepAcceptEncoding: true, KeepDestinationHeaders: true}
	hijack := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: func(req *http.Request, _ net.Conn, _ *goproxy.ProxyCtx) {
		call := callOf(req)
		if client, early, ok := call.visit.handOver(); ok {
			s.connect(client, early, call.target)
		}
	}}
	d.goproxy.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return hijack, host })
	d.goproxy.OnRequest().DoFunc(func(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		ctx.RoundTripper = goproxy.RoundTripperFunc(s.forwardPlain)
		return req, nil
	})
	d.http = &http.Server{
		Handler: d, ErrorLog: discardLog(), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: headerLimit - headerSlack, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, visitKey{}, conn)
		},
	}
	return d
}

// discardLog silences libraries whose messages quote URLs and headers.
func discardLog() *log.Logger { return log.New(io.Discard, "", 0) }

// serve returns nil once the door has shut.
func (d *door) serve(listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(d.draining, func() { listener.Close() })()
	if err := d.accept(listener); d.draining.Err() == nil {
		return err
	}
	return nil
}

// drain takes no more clients, and closes the idle ones.
func (d *door) drain() {
	d.shut()
	d.http.SetKeepAlivesEnabled(false)
}

func (d *door) close() {
	d.others.Close()
	d.http.Close()
}

func (d *door) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	d.server.working.Add(1)
	defer d.server.working.Add(-1)
	d.dispatch(&call{ResponseWriter: w, visit: req.Context().Value(visitKey{}).(*visit)}, req)
}

func (d *door) dispatch(call *call, req *http.Request) {
	var refused *refusal
	if call.target, refused = d.vet(req, call.visit.admitted); refused != nil {
		call.refuse(refused)
		return
	}
	req = req.WithContext(context.WithValue(req.Context(), callKey{}, call))
	if req.Method == http.MethodConnect {
		d.goproxy.ServeHTTP(call, req)
	} else {
		d.servePlain(call, req)
	}
}

// vet returns the target of a request that may go on.
func (d *door) vet(req *http.Request, admitted bool) (inspect.Target, *refusal) {
	s, config := d.server, &d.server.config
	target, err := targetOf(req)
	switch {
	case !admitted:
		return target, s.refuse(http.StatusServiceUnavailable, "too_many_connections",
			fmt.Sprintf("%d clients are connected; raise --max-connections or add an instance", config.MaxConnections))
	case !within(config.AllowFrom, req.RemoteAddr):
		client, _, _ := net.SplitHostPort(req.RemoteAddr)
		return target, s.refuse(http.StatusForbidden, "forbidden", client+" is outside --allow-from")
	case config.Authenticate != nil && !authentic(req, config.Authenticate):
		return target, s.refuse(http.StatusProxyAuthRequired, "unauthenticated", "put a user and password from --auth-file into the proxy's URL")
	case err != nil:
		return target, s.refuse(http.StatusBadRequest, "bad_request", err.Error())
	case config.AllowTo != nil && !config.AllowTo(target):
		return target, s.refuse(http.StatusForbidden, "forbidden", target.HostPort()+" is outside --allow-to")
	}
	return target, nil
}

var errNotProxyRequest = errors.New("this port is a proxy, for HTTPS_PROXY; the live page and /metrics are on the admin listener")

var defaultPorts = map[string]int{"": 443, "http": 80, "ws": 80, "https": 443}

func targetOf(req *http.Request) (target inspect.Target, err error) {
	port, known := defaultPorts[req.URL.Scheme]
	if !known || (req.URL.Scheme == "") != (req.Method == http.MethodConnect) {
		return target, errNotProxyRequest
	}
	if target.Host, target.Port, err = hostname.Split(req.URL.Host); target.Port == 0 {
		target.Port = port
	}
	return target, err
}

func within(networks []netip.Prefix, client string) bool {
	if len(networks) == 0 {
		return true
	}
	from, err := netip.ParseAddrPort(client)
	return err == nil && slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(plainAddr(from.Addr())) })
}

func authentic(req *http.Request, check func(user, password string) bool) bool {
	login := http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	user, password, ok := login.BasicAuth()
	return ok && check(user, password)
}

// Hijack gives the visit back the bytes that came with the request, which goproxy would drop.
func (c *call) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	c.hijacked = true
	if c.ResponseWriter != nil {
		_, buffered, err := http.NewResponseController(c.ResponseWriter).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		c.visit.unread = append(behind(buffered), c.visit.unread...)
	}
	return c.visit, new(bufio.ReadWriter), nil
}

// refuse takes the connection over, since net/http sends only standard reason phrases.
func (c *call) refuse(r *refusal) {
	client, _, _ := c.Hijack()
	r.send(client)
}
