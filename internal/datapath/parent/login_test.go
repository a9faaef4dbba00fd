package parent

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/md4" //nolint:staticcheck // NTLM is built on it.
	"golang.org/x/text/encoding/unicode"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	domainLogin = "CORP%5Cann:CANARY-%C3%A9@"
	// forbidden gets a 407 whatever the login, as from a Squid whose rule ends in a list of users.
	forbidden = "forbidden.test:443"
)

// A windowsProxy checks NTLMv2 responses as MS-NLMP, section 3.3.2, says. A login lasts as long as its connection.
type windowsProxy struct {
	// offers is its Proxy-Authenticate, whose first scheme takes NTLM's tokens.
	offers string
	// guarded, if not empty, is the one path that needs a login.
	guarded string

	mu sync.Mutex
	// log has each request as its method, its scheme of login, and the status that it got.
	log []string
}

func utf16(text string) []byte {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(text))
	return encoded
}

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(md5.New, key)
	h.Write(slices.Concat(parts...))
	return h.Sum(nil)
}

var nonce = []byte("8 bytes!")

func proves(token []byte) bool {
	length, offset := binary.LittleEndian.Uint16(token[20:]), binary.LittleEndian.Uint32(token[24:])
	response := token[offset:][:length]
	password := md4.New()
	password.Write(utf16("CANARY-é"))
	return bytes.Equal(response[:16], mac(mac(password.Sum(nil), utf16("ANNCORP")), nonce, response[16:]))
}

func (w *windowsProxy) serve(conn net.Conn) {
	const unicodeAndNTLM = "\x01\x02\x00\x00"
	challenge := slices.Concat([]byte("NTLMSSP\x00\x02\x00\x00\x00"), make([]byte, 8), []byte(unicodeAndNTLM), nonce, make([]byte, 16))
	challenged, loggedIn := false, false
	for requests := bufio.NewReader(conn); ; {
		r, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		scheme, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
		token, _ := base64.StdEncoding.DecodeString(encoded)
		offer := w.offers
		switch {
		case scheme == "":
		case !strings.HasPrefix(w.offers, scheme):
			loggedIn = false
		case token[8] == 1:
			challenged, offer = true, scheme+" "+base64.StdEncoding.EncodeToString(challenge)
		default:
			challenged, loggedIn = false, challenged && proves(token)
		}
		admitted := loggedIn && r.Host != forbidden || w.guarded != "" && r.URL.Path != w.guarded
		status, reply := http.StatusOK, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
		if !admitted {
			status, reply = http.StatusProxyAuthRequired, "HTTP/1.1 407 Who\r\nProxy-Authenticate: "+offer+"\r\nTransfer-Encoding: chunked\r\n\r\n"
		}
		if !admitted && r.Method != http.MethodHead {
			reply += "2710\r\n" + strings.Repeat("x", 0x2710) + "\r\n0\r\n\r\n"
		}
		w.mu.Lock()
		w.log = append(w.log, fmt.Sprint(r.Method, " ", scheme, " ", status))
		w.mu.Unlock()
		fmt.Fprint(conn, reply)
	}
}

func (w *windowsProxy) want(t *testing.T, log ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.log, log) {
		t.Errorf("the parent saw %q", w.log)
	}
	w.log = nil
}

func TestNTLMIsLearnedOnceAndSendsNoPasswordInTheClear(t *testing.T) {
	w := &windowsProxy{offers: "NTLM, Basic realm=x"}
	proxy := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve)
	for _, log := range [][]string{{"CONNECT  407", "CONNECT NTLM 407", "CONNECT NTLM 200"}, {"CONNECT NTLM 407", "CONNECT NTLM 200"}} {
		if _, early, err := proxy.Connect(t.Context(), target); err != nil || len(early) > 0 {
			t.Fatal(err, early)
		}
		w.want(t, log...)
	}
}

func TestNegotiateFallsBackToNTLM(t *testing.T) {
	w := &windowsProxy{offers: "Negotiate"}
	if _, _, err := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve).Connect(t.Context(), target); err != nil {
		t.Error(err)
	}
}

// post sends a plain request as the forwarder does.
func post(t *testing.T, conn *Conn, path string) *http.Response {
	t.Helper()
	fmt.Fprintf(conn, "POST http://files.test%s HTTP/1.1\r\nHost: files.test\r\nProxy-Authorization: %s\r\n\r\n", path, conn.Authorization())
	reply, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodPost, Host: "files.test", RequestURI: path})
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
	}
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func forward(ctx context.Context, t *testing.T, proxy *Proxy) *Conn {
	t.Helper()
	conn, err := proxy.Forward(ctx, "files.test:80")
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestPlainRequestsShareOneLogin(t *testing.T) {
	w := &windowsProxy{offers: "NTLM"}
	proxy := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve)
	conn := forward(t.Context(), t, proxy)
	if retry, err := conn.Refused(post(t, conn, "/")); retry != OnNewConnection {
		t.Fatal(err)
	}
	conn = forward(t.Context(), t, proxy)
	post(t, conn, "/")
	post(t, conn, "/")
	w.want(t, "POST  407", "HEAD NTLM 407", "POST NTLM 200", "POST  200")
}

func TestRefusalOfARequestWithNoLoginDoesNotLeadToBasic(t *testing.T) {
	w := &windowsProxy{offers: "NTLM, Basic realm=x", guarded: "/private"}
	proxy := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve)
	for _, first := range [][]string{{"POST  200"}, {"HEAD NTLM 200", "POST NTLM 200"}} {
		conn := forward(t.Context(), t, proxy)
		post(t, conn, "/public")
		conn.Accepted()
		if retry, err := conn.Refused(post(t, conn, "/private")); retry != OnNewConnection {
			t.Fatal(err)
		}
		conn = forward(t.Context(), t, proxy)
		if retry, err := conn.Refused(post(t, conn, "/private")); retry != OnSameConnection {
			t.Fatal(err)
		}
		post(t, conn, "/private")
		w.want(t, append(first, "POST  407", "HEAD NTLM 200", "POST NTLM 407", "POST NTLM 200")...)
	}
}

func TestForbiddenHostDoesNotLeadToBasicOnceNTLMHasWorked(t *testing.T) {
	w := &windowsProxy{offers: "NTLM, Basic realm=x"}
	proxy := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve)
	for _, host := range []string{target, forbidden, target} {
		if _, _, err := proxy.Connect(t.Context(), host); (err != nil) != (host == forbidden) {
			t.Fatal(host, err)
		}
	}
	login := []string{"CONNECT  407", "CONNECT NTLM 407", "CONNECT NTLM 200"}
	w.want(t, slices.Concat(login, []string{"CONNECT NTLM 407", "CONNECT NTLM 407"}, login)...)
}

func TestWrongPasswordIsSentOnceForEachHost(t *testing.T) {
	w := &windowsProxy{offers: "NTLM"}
	proxy := start(t, "http://CORP%5Cann:CANARY@proxy.test", nil, w.serve)
	for _, target := range []string{target, "other.test:443"} {
		for range 3 {
			_, _, err := proxy.Connect(t.Context(), target)
			wantError(t, err, inspect.CauseParentBadLogin, "")
		}
		w.want(t, "CONNECT  407", "CONNECT NTLM 407", "CONNECT NTLM 407")
	}
}

func TestWrongPasswordIsSentOnceForABurst(t *testing.T) {
	for _, scheme := range []string{"http", "socks5h"} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int64
			proxy := New(parse(t, scheme+"://ann:CANARY@proxy.test"), Config{Dial: func(context.Context, inspect.Target) (net.Conn, error) {
				tries.Add(1)
				near, far := net.Pipe()
				go refuseLogin(far, scheme)
				return near, nil
			}})
			var burst sync.WaitGroup
			for range 10 {
				burst.Go(func() {
					_, _, err := proxy.Connect(t.Context(), target)
					wantError(t, err, inspect.CauseParentBadLogin, "")
				})
			}
			if burst.Wait(); tries.Load() != 1 {
				t.Errorf("%s: %d tries", scheme, tries.Load())
			}
		})
	}
}

// refuseLogin takes its time, so that a whole burst is under way before the first answer.
func refuseLogin(conn net.Conn, scheme string) {
	defer conn.Close()
	replies := []string{"HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic realm=x\r\n\r\n"}
	if scheme != "http" {
		replies = []string{"\x05\x02", "\x01\x01"} // RFC 1929: a password is wanted, and this one is wrong.
	}
	for _, reply := range replies {
		_, _ = conn.Read(make([]byte, 4096))
		time.Sleep(trialPatience / 4)
		fmt.Fprint(conn, reply)
	}
}

func TestWrongPasswordIsSentOnceForPlainRequests(t *testing.T) {
	proxy := start(t, "http://ann:CANARY@proxy.test", nil, func(conn net.Conn) { refuseLogin(conn, "http") })
	conn := forward(t.Context(), t, proxy)
	_, err := conn.Refused(post(t, conn, "/"))
	wantError(t, err, inspect.CauseParentBadLogin, "")
	_, err = proxy.Forward(t.Context(), "files.test:80")
	wantError(t, err, inspect.CauseParentBadLogin, "")
}

func TestPlainRequestThatPassedByNTLMBarsBasic(t *testing.T) {
	w := &windowsProxy{offers: "NTLM, Basic realm=x"}
	proxy := start(t, "http://"+domainLogin+"proxy.test", nil, w.serve)
	conn := forward(t.Context(), t, proxy)
	_, _ = conn.Refused(post(t, conn, "/"))
	conn = forward(t.Context(), t, proxy)
	post(t, conn, "/")
	conn.Accepted()
	_, _, err := proxy.Connect(t.Context(), forbidden)
	wantError(t, err, inspect.CauseParentBadLogin, "")
	w.want(t, "POST  407", "HEAD NTLM 407", "POST NTLM 200", "CONNECT NTLM 407", "CONNECT NTLM 407")
}

func TestLoginFailuresAreToldApart(t *testing.T) {
	_, _, err := start(t, "http://CORP%5Cann:CANARY@proxy.test", nil, (&windowsProxy{offers: "NTLM"}).serve).Connect(t.Context(), target)
	wantError(t, err, inspect.CauseParentBadLogin, "407 Who to NTLM")
	if runtime.GOOS == "windows" {
		return // There is always a signed-in user.
	}
	_, _, err = start(t, "http://proxy.test", nil, (&windowsProxy{offers: "Negotiate, NTLM, Basic realm=x"}).serve).Connect(t.Context(), target)
	wantError(t, err, inspect.CauseParentNoIdentity, "Negotiate: no ticket cache at /nowhere: no such file or directory; NTLM: it needs a password")
}

// No challenge, however malformed, makes a login panic.
func FuzzChallenge(f *testing.F) {
	f.Add([]byte("NTLMSSP\x00\x02\x00\x00\x00\x02\x00\x02\x00\x30\x00\x00\x00\x01\x02\x80\x008 bytes!\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x04\x00\x32\x00\x00\x00a\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, challenge []byte) {
		proxy := New(parse(t, "http://"+domainLogin+"proxy.test"), Config{})
		exchange, _ := proxy.identity.Start(t.Context(), byNTLM.mechanism)
		c := &Conn{proxy: proxy, step: step{index: slices.Index(proxy.methods, byNTLM)}, exchange: exchange}
		reply := &http.Response{StatusCode: http.StatusProxyAuthRequired, Header: http.Header{"Proxy-Authenticate": {"NTLM " + base64.StdEncoding.EncodeToString(challenge)}}}
		if c.answer(reply) != bytes.HasPrefix(c.token, []byte("NTLMSSP\x00\x03")) {
			t.Errorf("the token is %q", c.token)
		}
	})
}
