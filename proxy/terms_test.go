package proxy

import (
	"bufio"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func (w *world) terms(terms Terms) {
	w.config.Terms = func(_, _ netip.AddrPort) Terms { return terms }
}

func TestServerIsDecryptedOnlyForClientsWhoseRootsVerifyIt(t *testing.T) {
	w := newWorld(t, true)
	side := lab.NewAuthority("Side Root")
	w.Site(site, &lab.Origin{Certificate: side.Issue(site)})
	var roots atomic.Pointer[x509.CertPool]
	w.terms(Terms{Decrypt: func(inspect.Target) (*x509.CertPool, bool) { return roots.Load(), true }})
	w.config.TunnelRoots = side.Pool

	roots.Store(side.Pool())
	w.wantBody(w.get(site), hello)
	for _, others := range []*x509.CertPool{nil, w.Root.Pool()} {
		roots.Store(others)
		if _, _, err := fetch(w.transport(), w.get(site)); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("a client without that root got %v", err)
		}
	}
}

func TestDetourTakesTheAddressThatTheClientWasGiven(t *testing.T) {
	eachMode(t, func(w *world) {
		production, staging := w.Site(site, &lab.Origin{}), w.Serve(&lab.Origin{Certificate: w.Root.Issue(site)})
		var pinned atomic.Bool
		w.terms(Terms{Detour: func(*http.Request, inspect.Target) (d Detour, _ error) {
			if pinned.Load() {
				d.Addresses = []netip.Addr{netip.MustParseAddr(staging.IP)}
			}
			return d, nil
		}})
		for _, pin := range []bool{false, true, true, false} {
			pinned.Store(pin)
			w.wantBody(w.get(site), hello)
		}
		if len(production.Requests()) != 2 || len(staging.Requests()) != 2 {
			w.Errorf("%d requests in production, and %d in staging", len(production.Requests()), len(staging.Requests()))
		}
	})
}

func TestLoginIsNotLentToAStranger(t *testing.T) {
	eachMode(t, func(w *world) {
		parent := w.NewParent(url.UserPassword("ci", "secret"))
		parent.DNS.Set(site, lab.At(w.Site(site, &lab.Origin{}).IP))
		w.parents(parent.URL)
		var stranger atomic.Bool
		w.terms(Terms{Stranger: stranger.Load})
		w.wantBody(w.get(site), hello)
		stranger.Store(true)
		if _, _, reply := w.connect(site, ""); reply.StatusCode != http.StatusProxyAuthRequired || !strings.Contains(reply.Status, "its own user") {
			w.Error(reply.Status)
		}
	})
}

func TestOrdinaryTunnelAsksNothingOfItsClient(t *testing.T) {
	w := newWorld(t, false)
	w.Site(site, &lab.Origin{})
	asked := func() bool {
		t.Error("the client was looked up")
		return false
	}
	w.terms(Terms{Stranger: asked, LoggedIn: asked, Decrypt: func(inspect.Target) (*x509.CertPool, bool) { return nil, asked() }})
	w.wantBody(w.get(site), hello)
}

func TestClientThatLogsInAfterA407IsNoFault(t *testing.T) {
	w := newWorld(t, false)
	parent, plain := w.NewParent(url.UserPassword("ci", "secret")), w.servePlainEcho()
	parent.DNS.Set(site, lab.At(w.Site(site, &lab.Origin{}).IP))
	parent.DNS.Set("plain.test", lab.At("127.0.0.9"))
	w.parents(&url.URL{Scheme: "http", Host: parent.URL.Host})
	for _, head := range []string{"CONNECT " + w.HostPort(site) + " HTTP/1.1\r\n", "GET " + plain + " HTTP/1.1\r\n"} {
		if _, _, reply := w.send(head + "\r\n"); reply.StatusCode != http.StatusProxyAuthRequired || reply.Header.Get("Proxy-Authenticate") != `Basic realm="lab"` {
			t.Fatalf("%s: %v", reply.Status, reply.Header)
		}
		conn, _, reply := w.send(head + "Proxy-Authorization: Basic Y2k6c2VjcmV0\r\n\r\n")
		if conn.Close(); reply.StatusCode != http.StatusOK {
			t.Fatal(reply.Status)
		}
	}
	w.server.Settle(t.Context(), 0)
	w.wantFindings()
}

func TestLoginThatCannotBeLentIsLeftToTheClientAndItsParent(t *testing.T) {
	w := newWorld(t, false)
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		for requests := bufio.NewReader(conn); ; {
			req, err := http.ReadRequest(requests)
			if err != nil {
				return
			}
			fmt.Fprintf(conn, "HTTP/1.1 407 Who\r\nProxy-Authenticate: %s again\r\n\r\n", req.Header.Get("Proxy-Authorization"))
		}
	})
	w.parents(&url.URL{Scheme: "http", Host: w.HostPort("127.0.0.1")})
	const head = "CONNECT files.test:443 HTTP/1.1\r\nProxy-Authorization: NTLM %s\r\n\r\n"
	conn, replies, first := w.send(fmt.Sprintf(head, "one"))
	fmt.Fprintf(conn, head, "three")
	second := must(http.ReadResponse(replies, &http.Request{Method: http.MethodHead}))
	if got := first.Header.Get("Proxy-Authenticate") + ", " + second.Header.Get("Proxy-Authenticate"); got != "NTLM one again, NTLM three again" {
		t.Error(got)
	}
}

func TestTransparentProxyKeepsTheHostAndShowsNoPage(t *testing.T) {
	w := newWorld(t, false)
	w.config.Transparent = true
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.DNS.Set("dead.test", lab.At(middleIP))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n"+must(http.ReadRequest(bufio.NewReader(conn))).Host)
	})
	req := request(http.MethodGet, "http://"+w.HostPort(site), nil)
	conn := must(net.Dial("tcp", w.proxy()))
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s/ HTTP/1.1\r\nHost: staging.test\r\n\r\n", req.URL)
	if reply := string(must(io.ReadAll(conn))); !strings.HasSuffix(reply, "\r\nstaging.test") {
		t.Errorf("%q", reply)
	}
	if reply, _, err := fetch(w.transport(), request(http.MethodGet, "http://dead.test/app.tgz", nil)); err == nil {
		t.Errorf("a dead server answered %s", reply.Status)
	}
	if found := w.wantFindings(want{cause: inspect.CauseRefused}); found[0].Evidence.ProxyStatus != 0 {
		t.Errorf("%+v", found)
	}
}

func TestReleasedTunnelLosesNoByte(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux releases tunnels")
	}
	w := newWorld(t, false)
	file := lab.Bytes(1, 32<<20)
	w.Site(site, &lab.Origin{Handler: lab.File(file)})
	reply := must(w.transport().RoundTrip(w.get(site)))
	defer reply.Body.Close()
	var released []Tunnel
	w.server.Release(t.Context(), func(tunnels []Tunnel) { released = append(released, tunnels...) })
	if w.stop(); len(released) != 1 {
		t.Fatalf("%d tunnels", len(released))
	}
	go func(tunnel Tunnel) {
		defer tunnel.Client.Close()
		defer tunnel.Server.Close()
		_, _ = tunnel.Client.Write(tunnel.ToClient)
		_, _ = io.Copy(tunnel.Client, tunnel.Server)
	}(released[0])
	if got, err := io.ReadAll(reply.Body); err != nil || string(got) != string(file) {
		t.Errorf("%d bytes: %v", len(got), err)
	}
}
