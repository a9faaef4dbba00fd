package lab

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"net/url"
	"sync"
)

// A SOCKS is a company's SOCKS5 proxy (RFC 1928 and 1929).
type SOCKS struct {
	// URL is its address as a socks5h one, with the credentials that it wants.
	URL *url.URL
	// DNS is the resolver that it alone asks.
	DNS *DNS

	lab   *Lab
	mu    sync.Mutex
	asked []string
}

// NewSOCKS starts one on a spare port of 127.0.0.1. With nil credentials it asks for none.
func (l *Lab) NewSOCKS(credentials *url.Userinfo) *SOCKS {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &SOCKS{URL: &url.URL{Scheme: "socks5h", User: credentials, Host: listener.Addr().String()}, DNS: l.NewDNS(), lab: l}
	l.onClose(func() { listener.Close() })
	l.accept(listener, s.serve)
	return s
}

// Asked returns the names and addresses that clients have asked for.
func (s *SOCKS) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.asked...)
}

// A socksClient reads zeros once the client has left, which no step accepts for long.
type socksClient struct{ *net.TCPConn }

func (c socksClient) read(n int) []byte {
	data := make([]byte, n)
	_, _ = io.ReadFull(c, data)
	return data
}

// counted reads a byte, and then that many more.
func (c socksClient) counted() []byte { return c.read(int(c.read(1)[0])) }

func (c socksClient) send(data ...byte) { _, _ = c.Write(data) }

func (s *SOCKS) serve(conn *net.TCPConn) {
	const version, ipv4, name, hostUnreachable = 5, 1, 3, 4
	client := socksClient{conn}
	if client.read(1)[0] != version || !s.admits(client) {
		return
	}
	var host string
	switch client.read(4)[3] {
	case name:
		host = string(client.counted())
	case ipv4:
		host = netip.AddrFrom4([4]byte(client.read(4))).String()
	default:
		host = netip.AddrFrom16([16]byte(client.read(16))).String()
	}
	client.read(2)
	s.mu.Lock()
	s.asked = append(s.asked, host)
	s.mu.Unlock()

	server, err := s.dial(host)
	if err != nil {
		client.send(version, hostUnreachable, 0, ipv4, 0, 0, 0, 0, 0, 0)
		return
	}
	defer server.Close()
	client.send(version, 0, 0, ipv4, 0, 0, 0, 0, 0, 0)
	go func() {
		_, _ = io.Copy(server, conn)
		server.Close()
	}()
	_, _ = io.Copy(conn, server)
}

func (s *SOCKS) dial(host string) (net.Conn, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return s.lab.Dial(context.Background(), netip.AddrPortFrom(ip, uint16(s.lab.Port)))
	}
	return s.lab.dialName(context.Background(), s.DNS, host)
}

func (s *SOCKS) admits(client socksClient) bool {
	const version, byPassword, noMethod = 5, 2, 0xff
	methods := client.counted()
	switch {
	case s.URL.User == nil:
		client.send(version, 0)
		return true
	case !bytes.Contains(methods, []byte{byPassword}):
		client.send(version, noMethod)
		return false
	}
	client.send(version, byPassword)
	client.read(1)
	user, password := string(client.counted()), string(client.counted())
	if url.UserPassword(user, password).String() != s.URL.User.String() {
		client.send(1, 1)
		return false
	}
	client.send(1, 0)
	return true
}
