package lab

import (
	"bufio"
	"context"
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
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	p := &Parent{URL: &url.URL{Scheme: "http", User: credentials, Host: listener.Addr().String()}, DNS: l.NewDNS(), lab: l}
	l.onClose(func() { listener.Close() })
	l.accept(listener, p.serve)
	return p
}

func (p *Parent) serve(client *net.TCPConn) {
	buffered := bufio.NewReader(client)
	request, err := http.ReadRequest(buffered)
	if err != nil {
		return
	}
	if !p.admits(request) {
		fmt.Fprint(client, "HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"lab\"\r\nContent-Length: 0\r\n\r\n")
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
