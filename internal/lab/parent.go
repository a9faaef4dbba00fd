package lab

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// A Parent is a company's proxy.
type Parent struct {
	// URL is its address, with the credentials that it wants.
	URL *url.URL
	// DNS is the resolver that it alone asks.
	DNS *DNS
	// Served counts the tunnels and plain requests that it let through.
	Served atomic.Int64

	lab *Lab
}

// NewParent starts a parent proxy on a spare port of 127.0.0.1. With nil credentials it asks for none.
func (l *Lab) NewParent(credentials *url.Userinfo) *Parent {
	return l.newParent(&url.URL{Scheme: "http", User: credentials}, func(conn net.Conn) net.Conn { return conn })
}

// NewHTTPSParent starts one that is reached over TLS, and asks for no credentials.
func (l *Lab) NewHTTPSParent() *Parent {
	config := &tls.Config{Certificates: []tls.Certificate{l.Root.Issue("127.0.0.1")}}
	return l.newParent(&url.URL{Scheme: "https"}, func(conn net.Conn) net.Conn { return tls.Server(conn, config) })
}

func (l *Lab) newParent(address *url.URL, wrap func(net.Conn) net.Conn) *Parent {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address.Host = listener.Addr().String()
	p := &Parent{URL: address, DNS: l.NewDNS(), lab: l}
	l.onClose(func() { listener.Close() })
	l.accept(listener, func(client *net.TCPConn) { p.serve(wrap(client)) })
	return p
}

func (p *Parent) serve(client net.Conn) {
	buffered := bufio.NewReader(client)
	request, err := http.ReadRequest(buffered)
	if err != nil {
		return
	}
	if !p.admits(request) {
		fmt.Fprint(client, "HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"lab\"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		return
	}
	server, err := p.dial(request.URL.Hostname())
	if err != nil {
		fmt.Fprint(client, "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")
		return
	}
	defer server.Close()
	p.Served.Add(1)
	if request.Method == http.MethodConnect {
		fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	} else {
		request.Close = true
		request.Header.Del("Proxy-Authorization")
		_ = request.Write(server)
	}
	go func() {
		_, _ = io.Copy(server, buffered)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (p *Parent) admits(request *http.Request) bool {
	if p.URL.User == nil {
		return true
	}
	password, _ := p.URL.User.Password()
	want := base64.StdEncoding.EncodeToString([]byte(p.URL.User.Username() + ":" + password))
	return request.Header.Get("Proxy-Authorization") == "Basic "+want
}

func (p *Parent) dial(host string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return p.lab.dialName(ctx, p.DNS, host)
}
