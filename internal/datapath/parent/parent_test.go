package parent

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestMain(m *testing.M) {
	// The machine's own Kerberos set-up stays out of the tests.
	os.Setenv("KRB5_CONFIG", os.DevNull)
	os.Setenv("KRB5CCNAME", "/nowhere")
	goleak.VerifyTestMain(m)
}

const (
	target = "files.test:443"
	// login is "deploy" and "CANARY:p@ss/é", whose Basic form is basic.
	login = "deploy:CANARY%3Ap%40ss%2F%C3%A9@"
	basic = "ZGVwbG95OkNBTkFSWTpwQHNzL8Op"
)

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// start returns the parent at address, which is a server that runs serve.
func start(t *testing.T, address string, roots *x509.CertPool, serve func(net.Conn)) *Proxy {
	t.Helper()
	l := lab.Start(t)
	l.ServeTCP("127.0.0.1", func(conn *net.TCPConn) { serve(conn) })
	return New(parse(t, address), Config{Dial: dialer(t, l.HostPort("127.0.0.1")), Roots: func() *x509.CertPool { return roots }})
}

func dialer(t *testing.T, address string) func(context.Context, inspect.Target) (net.Conn, error) {
	return func(context.Context, inspect.Target) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
		}
		return conn, err
	}
}

// replying answers a request with reply, in one write, and then echoes.
func replying(reply string, requests chan<- *http.Request) func(net.Conn) {
	return func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		if requests != nil {
			requests <- request
		}
		_, _ = io.WriteString(conn, reply)
		_, _ = io.Copy(conn, conn)
	}
}

func secured(cert tls.Certificate, serve func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) { serve(tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{cert}})) }
}

func wantError(t *testing.T, err error, cause inspect.Cause, detail string) {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Cause != cause || !strings.Contains(e.Detail, detail) {
		t.Fatalf("got %#v, want %s with %q", err, cause, detail)
	}
	if text := e.Error(); strings.Contains(text, "CANARY") || strings.Contains(text, basic) || strings.Contains(text, "\x1b") {
		t.Errorf("not clean: %q", text)
	}
}

func TestTunnelLosesNoByteAndOutlivesItsContext(t *testing.T) {
	root := lab.NewAuthority("Company Root")
	banner := string(lab.Bytes(1, 10_000)) // more than one buffer
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			requests := make(chan *http.Request, 1)
			serve := replying("HTTP/1.1 200 OK\r\n\r\n"+banner, requests)
			if scheme == "https" {
				serve = secured(root.Issue("proxy.test"), serve)
			}
			ctx, cancel := context.WithCancel(t.Context())
			tunnel, early, err := start(t, scheme+"://"+login+"proxy.test:3128", root.Pool(), serve).Connect(ctx, target)
			cancel()
			if _, bare := tunnel.(*net.TCPConn); err != nil || bare != (scheme == "http") {
				t.Fatalf("%T, %v", tunnel, err)
			}
			if r := <-requests; r.Method != http.MethodConnect || r.Host != target || r.Header.Get("Proxy-Authorization") != "Basic "+basic {
				t.Errorf("the parent got %s %s %v", r.Method, r.Host, r.Header)
			}
			_, _ = io.WriteString(tunnel, "ping")
			rest := make([]byte, len(banner+"ping")-len(early))
			if _, err := io.ReadFull(tunnel, rest); err != nil || string(early)+string(rest) != banner+"ping" {
				t.Errorf("%d early bytes, then %v", len(early), err)
			}
		})
	}
}

func TestFailuresAreToldApart(t *testing.T) {
	const wantsLogin = "HTTP/1.1 407 Who\r\nProxy-Authenticate: "
	for name, c := range map[string]struct {
		login, reply string
		cause        inspect.Cause
		detail       string
	}{
		"no login":      {"", wantsLogin + "Basic realm=x\r\n\r\n", inspect.CauseParentWantsLogin, "407"},
		"no challenge":  {"", "HTTP/1.0 407\r\n\r\n", inspect.CauseParentWantsLogin, "407 Proxy Authentication Required"},
		"bad login":     {login, wantsLogin + "NTLM, basic realm=x\r\n\r\n", inspect.CauseParentBadLogin, "407"},
		"quoted Basic":  {"", wantsLogin + `Digest realm="a\", Basic b", qop = auth` + "\r\n\r\n", inspect.CauseParentScheme, "Digest"},
		"policy":        {login, "HTTP/1.1 403 Blocked by \x1b[2Jpolicy\r\nContent-Length: 900\r\n\r\n", inspect.CauseParentRefused, "403 Blocked by ?[2Jpolicy"},
		"echoed login":  {login, "HTTP/1.1 400 Bad header Basic " + basic + "\r\n\r\n", inspect.CauseParentRefused, "400 Bad Request"},
		"echoed secret": {login, "HTTP/1.1 403 CANARY:p@ss/é is wrong\r\n\r\n", inspect.CauseParentRefused, "403 Forbidden"},
		"SOCKS":         {login, "\x05\xffCANARY", inspect.CauseParentUnreachable, "not HTTP"},
		"no status":     {login, "HTTP/1.1 CANARY\r\n\r\n", inspect.CauseParentUnreachable, "not HTTP"},
		"long header":   {"", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("a", replyLimit), inspect.CauseParentUnreachable, "64 KiB"},
		"endless 100s":  {"", strings.Repeat("HTTP/1.1 100\r\n\r\n", 5000), inspect.CauseParentUnreachable, "64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := start(t, "http://"+c.login+"proxy.test", nil, replying(c.reply, nil)).Connect(t.Context(), target)
			wantError(t, err, c.cause, c.detail)
		})
	}
}

func TestParentThatHangsUp(t *testing.T) {
	proxy := start(t, "http://proxy.test", nil, func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n")
	})
	_, _, err := proxy.Connect(t.Context(), target)
	wantError(t, err, inspect.CauseParentUnreachable, "closed the connection")
}

func TestContextEndsTheWait(t *testing.T) {
	silent := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	for _, scheme := range []string{"http", "https", "socks5h"} {
		proxy := start(t, scheme+"://"+login+"proxy.test", nil, silent)
		timed, stop := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer stop()
		_, _, err := proxy.Connect(timed, target)
		wantError(t, err, inspect.CauseParentUnreachable, "timed out")

		ctx, cancel := context.WithCancel(t.Context())
		proxy = start(t, scheme+"://"+login+"proxy.test", nil, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			silent(conn)
		})
		if _, _, err := proxy.Connect(ctx, target); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", scheme, err)
		}
	}
}

func TestLoginGoesOnlyToAVerifiedParent(t *testing.T) {
	root := lab.NewAuthority("Company Root")
	for detail, c := range map[string]struct {
		name  string
		roots *x509.CertPool
	}{
		"unknown authority": {"proxy.test", lab.NewAuthority("Another Root").Pool()},
		"another name":      {"other.test", root.Pool()},
	} {
		requests := make(chan *http.Request, 1)
		proxy := start(t, "https://"+login+"proxy.test", c.roots, secured(root.Issue(c.name), replying("HTTP/1.1 200 OK\r\n\r\n", requests)))
		_, _, err := proxy.Connect(t.Context(), target)
		wantError(t, err, inspect.CauseParentUnreachable, detail)
		if len(requests) > 0 {
			t.Error("the login was sent")
		}
	}
}

func TestTargetCannotAddAHeader(t *testing.T) {
	_, _, err := New(parse(t, "http://proxy.test"), Config{}).Connect(t.Context(), "a:1\r\nX: CANARY")
	wantError(t, err, inspect.CauseOther, "not a host")
}

func TestRefusalOfAPlainRequestDropsThePhrase(t *testing.T) {
	resp := &http.Response{StatusCode: http.StatusForbidden, Status: "403 No /hook/CANARY", Request: &http.Request{Method: http.MethodPost}}
	_, err := (&Conn{proxy: New(parse(t, "http://proxy.test"), Config{})}).Refused(resp)
	wantError(t, err, inspect.CauseParentRefused, "403 Forbidden")
}

func TestPlainParentWithAnHTTPSURL(t *testing.T) {
	proxy := start(t, "https://proxy.test", nil, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	_, _, err := proxy.Connect(t.Context(), target)
	wantError(t, err, inspect.CauseParentUnreachable, "write http://")
}

func TestRunNamesItselfAndLearnsOfACollector(t *testing.T) {
	requests := make(chan *http.Request, 1)
	proxy := start(t, "http://"+login+"proxy.test", nil, replying("HTTP/1.1 403 No\r\nTlsmedic-Collector: 1\r\n\r\n", requests))
	var collector *url.URL
	proxy.config.RunID, proxy.config.OnCollector = "r1", func(u *url.URL) { collector = u }
	_, _, _ = proxy.Connect(t.Context(), target)
	if r := <-requests; r.Header.Get(runHeader) != "r1" || !strings.Contains(r.Header.Get("Connection"), runHeader) || collector != proxy.url {
		t.Errorf("%v, %v", r.Header, collector)
	}
}

func TestSOCKS(t *testing.T) {
	l := lab.Start(t)
	socks := l.NewSOCKS(parse(t, "//"+login+"proxy.test").User)
	socks.DNS.Set("files.test", lab.At("127.0.0.2"))
	l.ServeTCP("127.0.0.2", func(conn *net.TCPConn) { _, _ = io.WriteString(conn, "hello") })
	connect := func(login, target string) (net.Conn, error) {
		tunnel, _, err := New(parse(t, "socks5h://"+login+"proxy.test"), Config{Dial: dialer(t, socks.URL.Host)}).Connect(t.Context(), target)
		return tunnel, err
	}
	tunnel, err := connect(login, target)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(tunnel); string(got) != "hello" {
		t.Errorf("%q", got)
	}
	_, err = connect("", target)
	wantError(t, err, inspect.CauseParentWantsLogin, "SOCKS")
	_, err = connect("deploy:CANARY@", target)
	wantError(t, err, inspect.CauseParentBadLogin, "SOCKS")
	_, err = connect(login, "gone.test:443")
	wantError(t, err, inspect.CauseParentRefused, "host unreachable")
	_, _, err = start(t, "socks5://proxy.test", nil, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}).Connect(t.Context(), target)
	wantError(t, err, inspect.CauseParentUnreachable, "not SOCKS5")
}

func TestTargetAndAuthorization(t *testing.T) {
	for text, want := range map[string]string{
		"http://Proxy.Test.":        "proxy.test:80 ",
		"https://@proxy.test":       "proxy.test:443 ",
		"http://token@[::1]:3128/":  "[::1]:3128 Basic dG9rZW46",
		"https://" + login + "p:88": "p:88 Basic " + basic,
	} {
		if proxy := parse(t, text); Target(proxy).HostPort()+" "+Authorization(proxy) != want {
			t.Errorf("%s: %v %q", text, Target(proxy), Authorization(proxy))
		}
	}
}
