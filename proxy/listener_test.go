package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// plainSite serves handler with no TLS, and returns its URL.
func (w *world) plainSite(dns *lab.DNS, handler http.Handler) string {
	dns.Set(site, lab.At("127.0.0.1"))
	server := &http.Server{Handler: handler, ErrorLog: discardLog()}
	go server.Serve(w.Listen("127.0.0.1")) //nolint:errcheck // It ends with Close.
	w.Cleanup(func() { server.Close() })
	return "http://" + w.HostPort(site)
}

func (w *world) useParent(credentials *url.Userinfo) *lab.Parent {
	parent := w.NewParent(url.UserPassword("ci", "p@ss"))
	withLogin := *parent.URL
	withLogin.User = credentials
	w.config.Parents = through(&withLogin)
	return parent
}

func TestRefusalsSayWhyInTheStatusLine(t *testing.T) {
	t.Parallel()
	const connect = "CONNECT files.test:443 HTTP/1.1\r\n"
	nothing := func(*world) {}
	for name, c := range map[string]struct {
		setUp         func(*world)
		request, want string
	}{
		"no such name":     {nothing, connect, "502 dns_failure: "},
		"plain, no name":   {nothing, "POST http://files.test/SECRET HTTP/1.1\r\nHost: files.test\r\n", "502 dns_failure: "},
		"nothing listens":  {func(w *world) { w.DNS.Set(site, lab.At("127.0.0.9")) }, connect, "502 handshake_failed: "},
		"not for a proxy":  {nothing, "GET /metrics HTTP/1.1\r\nHost: x\r\n", "400 bad_request: "},
		"bad port":         {nothing, "CONNECT files.test:99999 HTTP/1.1\r\n", "400 "},
		"garbage":          {nothing, "\x16\x03\x01\r\n", "400 "},
		"huge head":        {nothing, connect + "X: " + strings.Repeat("a", 64<<10) + "\r\n", "431 "},
		"other network":    {func(w *world) { w.config.AllowFrom = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")} }, connect, "403 forbidden: 127.0.0.1 is outside"},
		"other target":     {func(w *world) { w.config.AllowTo = func(inspect.Target) bool { return false } }, connect, "403 forbidden: files.test:443 is outside"},
		"wrong password":   {func(w *world) { w.config.Authenticate = func(_, p string) bool { return p == "right" } }, connect + "Proxy-Authorization: Basic YTpi\r\n", "407 "},
		"right password":   {func(w *world) { w.config.Authenticate = func(u, p string) bool { return u+p == "ab" } }, connect + "Proxy-Authorization: Basic YTpi\r\n", "502 "},
		"parent wants one": {func(w *world) { w.useParent(nil) }, connect, "407 handshake_failed: "},
		"own listener": {func(w *world) {
			w.DNS.Set(site, lab.At("127.0.0.9"))
			w.config.OwnListeners = []netip.AddrPort{netip.MustParseAddrPort("127.0.0.9:443")}
		}, connect, "403 forbidden: "},
		"no route": {func(w *world) {
			w.DNS.Set(site, lab.At("10.0.0.1"))
			w.config.Dial = func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, syscall.EHOSTUNREACH }
		}, connect, "504 handshake_failed: "},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, false)
			c.setUp(w)
			if _, _, resp := w.send(c.request + "\r\n"); !strings.HasPrefix(resp.Status, c.want) || strings.Contains(resp.Status, "SECRET") {
				t.Errorf("%q, want %q", resp.Status, c.want)
			}
		})
	}
}

func TestPlainRequestArrivesAsItWasSent(t *testing.T) {
	for _, viaParent := range []bool{false, true} {
		t.Run(fmt.Sprint("parent=", viaParent), func(t *testing.T) {
			w := newWorld(t, false)
			dns, target := w.DNS, oddTargets[0]
			if viaParent { // The lab's parent tidies paths itself.
				dns, target = w.useParent(url.UserPassword("ci", "p@ss")).DNS, "/a%2fb?c=%zz"
			}
			base := w.plainSite(dns, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Got", r.RequestURI+" "+r.Header.Get("Accept-Encoding")+r.Header.Get("Proxy-Authorization"))
			}))
			_, _, resp := w.send("GET " + base + target + " HTTP/1.1\r\nHost: files.test\r\nAccept-Encoding: br\r\nProxy-Authorization: Basic YTpi\r\n\r\n")
			if got := resp.Header.Get("Got"); got != target+" br" {
				t.Errorf("%s: %q", resp.Status, got)
			}
		})
	}
}

func TestPlainBodyIsResumedOrAborted(t *testing.T) {
	w := newWorld(t, false)
	cut := http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		lab.Chunks(archive[:midway]).ServeHTTP(rw, nil)
		panic(http.ErrAbortHandler)
	})
	base := w.plainSite(w.DNS, inTurn(cut, lab.Chunks(archive), cut))
	w.wantBody(request(http.MethodGet, base, nil), archive)
	w.wantAbort(request(http.MethodPost, base, hello), archive)
	w.wantFindings(want{kind: inspect.ConnectionLost, outcome: inspect.Healed}, want{kind: inspect.ConnectionLost, outcome: inspect.Unsafe})
}

func TestPlainWebSocket(t *testing.T) {
	w := newWorld(t, false)
	base := w.plainSite(w.DNS, http.HandlerFunc(shout))
	conn, reader, resp := w.send("GET " + base + "/ HTTP/1.1\r\nHost: files.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	fmt.Fprintln(conn, "ping")
	if got, err := io.ReadAll(reader); string(got) != "PING\n" {
		t.Errorf("%s: %q, %v", resp.Status, got, err)
	}
}

func TestHealsThroughAParentAndNeverGoesDirect(t *testing.T) {
	eachMode(t, func(w *world) {
		parent := w.useParent(url.UserPassword("ci", "p@ss"))
		origin := &lab.Origin{Certificate: w.Root.Issue(site), Handler: lab.File(archive)}
		var wants []want
		if w.ca != nil {
			origin.Link, wants = flipOnce(), []want{{kind: inspect.BadRecordMAC, outcome: inspect.Healed}}
		}
		parent.DNS.Set(site, lab.At(w.Serve(origin).IP))
		w.wantBody(w.get(site), archive)
		if w.wantFindings(wants...); int(parent.Served.Load()) != origin.Connections() || w.DNS.Queries(site) > 0 {
			w.Errorf("%d connections, %d through the parent, %d queries", origin.Connections(), parent.Served.Load(), w.DNS.Queries(site))
		}
	})
}

func TestWrongCertificateBehindAParentIsNamed(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	parent := w.useParent(url.UserPassword("ci", "p@ss"))
	parent.DNS.Set(blob, lab.At(vaultIP))
	w.wantWrongName(w.transport())
	if f := w.wantFindings(want{kind: inspect.WrongCertificate, obstacle: inspect.ObstacleParent})[0]; f.Evidence.Parent != parent.URL.Host {
		t.Errorf("%+v", f.Evidence)
	}
}

func TestConnectionLimitRecovers(t *testing.T) {
	eachMode(t, func(w *world) {
		w.config.MaxConnections = 2
		w.Site(site, &lab.Origin{})
		first, _ := w.dialTLS(), w.dialTLS()
		if _, _, resp := w.connect(site, ""); resp.StatusCode != http.StatusServiceUnavailable {
			w.Errorf("the third client: %s", resp.Status)
		}
		first.Close()
		lab.Eventually(w, true, func() bool { return w.server.Connections() == 1 })
		w.wantBody(w.get(site), hello)
	})
}

func TestPanicEndsOneConnection(t *testing.T) {
	eachMode(t, func(w *world) {
		w.Site(site, &lab.Origin{})
		var dials atomic.Int32
		w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			if dials.Add(1) == 1 {
				panic("on purpose")
			}
			return w.Dial(ctx, to)
		}
		w.wantAbort(w.get(site), nil)
		w.wantBody(w.get(site), hello)
		w.stop() // A goroutine reports its panic only after it has let its client go.
		if notices := recorded[inspect.Notice](w); len(notices) != 1 || notices[0].Reason != "panic" {
			w.Errorf("%+v", notices)
		}
	})
}

func TestShutdownDrains(t *testing.T) {
	eachMode(t, func(w *world) {
		drained, heard := make(chan error, 1), make(chan struct{})
		w.Site(site, &lab.Origin{HTTP2: true, Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
			go func() { drained <- w.server.Shutdown(context.Background()) }()
			<-w.server.draining.Done()
			rw.(http.Flusher).Flush()
			<-heard
			fmt.Fprint(rw, "hello")
		})})
		resp, err := w.transport().RoundTrip(w.get(site))
		early := len(drained) > 0
		if close(heard); err != nil || early {
			w.Fatalf("%v; Shutdown has returned: %v", err, early)
		}
		got, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); string(got) != "hello" || err != nil {
			w.Errorf("%q, %v", got, err)
		}
		if err := <-drained; err != nil || len(recorded[inspect.Transfer](w)) != 1 {
			w.Errorf("%v, %+v", err, recorded[inspect.Transfer](w))
		}
	})
}

func TestShutdownCutsWhatIsLeftSoThatItShows(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	eachMode(t, func(w *world) {
		w.Site(site, &lab.Origin{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
		})})
		conn := w.dialTLS()
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		must(conn.Read(make([]byte, 1)))
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		if err := w.server.Shutdown(ctx); !errors.Is(err, context.Canceled) {
			w.Errorf("Shutdown: %v", err)
		}
		if _, err := io.ReadAll(conn); err == nil {
			w.Error("the cut looked like the end of the body")
		}
		w.wantFindings()
	})
}
