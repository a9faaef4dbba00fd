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
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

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

// dial returns a connection to a server that runs serve.
func dial(t *testing.T, serve func(net.Conn)) net.Conn {
	t.Helper()
	l := lab.Start(t)
	l.ServeTCP("127.0.0.1", func(conn *net.TCPConn) { serve(conn) })
	conn, err := net.Dial("tcp", l.HostPort("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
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
			conn := dial(t, serve)
			ctx, cancel := context.WithCancel(t.Context())
			tunnel, early, err := Connect(ctx, conn, parse(t, scheme+"://"+login+"proxy.test:3128"), target, root.Pool())
			cancel()
			if err != nil || (tunnel == conn) != (scheme == "http") {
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
		"Windows only":  {login, wantsLogin + "Negotiate\r\nproxy-authenticate: NTLM\r\n\r\n", inspect.CauseParentScheme, "Negotiate, NTLM"},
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
			_, _, err := Connect(t.Context(), dial(t, replying(c.reply, nil)), parse(t, "http://"+c.login+"proxy.test"), target, nil)
			wantError(t, err, c.cause, c.detail)
		})
	}
}

func TestParentThatHangsUp(t *testing.T) {
	conn := dial(t, func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n")
	})
	_, _, err := Connect(t.Context(), conn, parse(t, "http://proxy.test"), target, nil)
	wantError(t, err, inspect.CauseParentUnreachable, "closed the connection")
}

func TestContextEndsTheWait(t *testing.T) {
	silent := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	for _, scheme := range []string{"http", "https"} {
		proxy := parse(t, scheme+"://"+login+"proxy.test")
		timed, stop := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer stop()
		_, _, err := Connect(timed, dial(t, silent), proxy, target, nil)
		wantError(t, err, inspect.CauseParentUnreachable, "timed out")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(30*time.Millisecond, cancel)
		if _, _, err := Connect(ctx, dial(t, silent), proxy, target, nil); !errors.Is(err, context.Canceled) {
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
		conn := dial(t, secured(root.Issue(c.name), replying("HTTP/1.1 200 OK\r\n\r\n", requests)))
		_, _, err := Connect(t.Context(), conn, parse(t, "https://"+login+"proxy.test"), target, c.roots)
		wantError(t, err, inspect.CauseParentUnreachable, detail)
		if len(requests) > 0 {
			t.Error("the login was sent")
		}
	}
}

func TestTargetCannotAddAHeader(t *testing.T) {
	_, _, err := Connect(t.Context(), nil, parse(t, "http://proxy.test"), "a:1\r\nX: CANARY", nil)
	wantError(t, err, inspect.CauseOther, "not a host")
}

func TestRefusalOfAPlainRequestDropsThePhrase(t *testing.T) {
	resp := &http.Response{StatusCode: http.StatusForbidden, Status: "403 No /hook/CANARY", Request: &http.Request{Method: http.MethodPost}}
	wantError(t, Refusal(resp, parse(t, "http://proxy.test")), inspect.CauseParentRefused, "403 Forbidden")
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
