// Package lab is a small, faulty internet on loopback: real TLS origins, a real
// DNS server, and damage below TLS. The tests and the demo share it.
//
//	l := lab.Start(t)
//	l.Site("files.test", &lab.Origin{Handler: lab.File(data), Link: lab.Once(lab.FlipDown, 1<<20)})
//	server := proxy.New(proxy.Config{
//		Resolver: dnscheck.NewResolver(dnscheck.Config{Server: l.DNS.Addr}),
//		Roots:    l.Root.Pool,
//		Dial:     l.Dial,
//	})
//
// All servers share [Lab.Port], each on an address of its own. Where a server
// cannot bind its address (macOS has only 127.0.0.1, and no address off loopback
// is ever bound), it listens on a spare port and [Lab.Dial] leads there. A
// process that cannot be given Dial can count on 127.0.0.1 everywhere, which is
// the first site's address, and on the rest of 127.0.0.0/8 on Linux and Windows.
//
// Setting up panics on errors, which only a machine without loopback causes.
package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

// A Lab is one private internet.
type Lab struct {
	// Root is the authority that plays the part of a public one.
	Root *Authority
	DNS  *DNS
	Port int

	// home holds 127.0.0.1, so that no other lab gets the same port.
	home net.Listener

	mu      sync.Mutex
	routes  map[netip.Addr]string
	closers []func()
}

// New returns an empty lab, which the caller must close.
func New() *Lab {
	l := &Lab{Root: NewAuthority("Lab Root CA"), routes: map[netip.Addr]string{}}
	l.home = must(net.Listen("tcp", "127.0.0.1:0"))
	l.Port = l.home.Addr().(*net.TCPAddr).Port
	l.onClose(func() { l.home.Close() })
	l.DNS = l.NewDNS()
	return l
}

// Start returns a lab that closes when the test ends.
func Start(t interface{ Cleanup(func()) }) *Lab {
	l := New()
	t.Cleanup(l.Close)
	return l
}

// Close stops every server.
func (l *Lab) Close() {
	l.mu.Lock()
	closers := l.closers
	l.closers = nil
	l.mu.Unlock()
	for _, stop := range slices.Backward(closers) {
		stop()
	}
}

func (l *Lab) onClose(stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, stop)
}

// URL returns the HTTPS address of path on host.
func (l *Lab) URL(host, path string) string { return "https://" + l.HostPort(host) + path }

// HostPort returns host with the lab's port.
func (l *Lab) HostPort(host string) string { return net.JoinHostPort(host, fmt.Sprint(l.Port)) }

// Listen opens ip on the lab's port.
func (l *Lab) Listen(ip string) net.Listener {
	addr := netip.MustParseAddr(ip)
	var listener net.Listener
	switch {
	case ip == "127.0.0.1":
		listener = l.home
	case addr.IsLoopback():
		listener, _ = net.Listen("tcp", l.HostPort(ip))
	}
	if listener == nil {
		listener = must(net.Listen("tcp", "127.0.0.1:0"))
	}
	l.onClose(func() { listener.Close() })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routes[addr] = listener.Addr().String()
	return listener
}

// freeIP returns the lowest loopback address that has no server.
func (l *Lab) freeIP() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	addr := netip.MustParseAddr("127.0.0.1")
	for l.routes[addr] != "" {
		addr = addr.Next()
	}
	return addr.String()
}

// Dial connects to the lab's server at an address, on the lab's port or 443, or
// to any other port of 127.0.0.1. Everything else is refused without a packet being sent.
func (l *Lab) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	l.mu.Lock()
	route := l.routes[to.Addr()]
	l.mu.Unlock()
	if port := int(to.Port()); port != l.Port && port != 443 {
		route = ""
		if to.Addr().String() == "127.0.0.1" {
			route = to.String()
		}
	}
	if route == "" {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", route)
}

// Direct returns a transport with no proxy: it asks the lab's DNS, takes the first address and trusts the lab's root.
func (l *Lab) Direct() *http.Transport {
	return &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: l.Root.Pool()},
		ForceAttemptHTTP2: true,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, _, _ := net.SplitHostPort(address)
			return l.dialName(ctx, l.DNS, host)
		},
	}
}

func (l *Lab) dialName(ctx context.Context, resolver *DNS, host string) (net.Conn, error) {
	ip, err := resolver.first(ctx, host)
	if err != nil {
		return nil, err
	}
	return l.Dial(ctx, netip.AddrPortFrom(ip, uint16(l.Port)))
}

// ServeTCP runs handle for each connection to ip, and then closes the connection.
func (l *Lab) ServeTCP(ip string, handle func(*net.TCPConn)) { l.accept(l.Listen(ip), handle) }

func (l *Lab) accept(listener net.Listener, handle func(*net.TCPConn)) {
	ctx, cancel := context.WithCancel(context.Background())
	l.onClose(cancel)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("lab: %w", err))
	}
	return value
}
