package proxy

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// silentLimit is how many clients in a row must leave without a request before our CA is suspected.
const silentLimit = 3

func TestTunnelsWhatItShouldNotDecrypt(t *testing.T) {
	for name, setUp := range map[string]func(w *world, server, client *tls.Config){
		"not listed": func(w *world, _, _ *tls.Config) { w.config.Intercept = func(inspect.Target) bool { return false } },
		"no probes":  func(w *world, _, _ *tls.Config) { w.config.NoProbe = func(inspect.Target) bool { return true } },
		"expired CA": func(w *world, _, _ *tls.Config) {
			w.config.Signer = must(ca.New(ca.Scope{All: true}, time.Now().AddDate(-20, 0, 0))).Signer
		},
		"outside the CA's names": func(w *world, _, _ *tls.Config) {
			w.config.Signer = must(ca.New(ca.Scope{Hosts: []string{"other.test"}}, time.Now())).Signer
		},
		"client certificate asked for": func(_ *world, server, _ *tls.Config) { server.ClientAuth = tls.RequestClientCert },
		"client certificate needed": func(w *world, server, client *tls.Config) {
			server.ClientAuth, client.Certificates = tls.RequireAnyClientCert, []tls.Certificate{w.Root.Issue("client")}
		},
		"not HTTP": func(_ *world, server, client *tls.Config) {
			server.NextProtos, client.NextProtos = []string{"postgresql"}, []string{"postgresql"}
		},
		"server prefers what is not HTTP": func(_ *world, server, client *tls.Config) {
			server.NextProtos, client.NextProtos = []string{"teleport", "http/1.1"}, []string{"http/1.1", "teleport"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			client := &tls.Config{ServerName: site, RootCAs: w.Root.Pool()}
			w.Site(site, &lab.Origin{TLS: func(server *tls.Config) { setUp(w, server, client) }})
			for range 2 {
				raw, _, _ := w.connect(site, "")
				conn := tls.Client(raw, client)
				if err := conn.Handshake(); err != nil {
					t.Fatal(err)
				}
				conn.Close()
			}
			w.wantFindings()
		})
	}
}

func TestFirstRequestUsesTheProbesConnection(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		origin := w.Site(site, &lab.Origin{HTTP2: http2})
		w.wantBody(request(http.MethodPost, w.URL(site, "/"), hello), hello)
		if origin.Connections() != 2 { // The other carried the client's hello, in case of a tunnel.
			w.Errorf("%d connections", origin.Connections())
		}
	})
}

// The client trusts only our CA, so a tunnel would fail it even before the damage did.
func TestListedHostIsStillDecryptedAfterALostProbe(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]lab.Damage{
		"reset": lab.Reset, "cut": lab.Cut, "stall": lab.Stall, "flipped bit": lab.FlipDown, "bad length": lab.BadLength,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			// The connections are the client's own, the probe that is lost, and the probe that goes on to carry the download.
			faults := []lab.Fault{{}, {Damage: damage}, {Damage: lab.FlipDown, After: midway}}
			link := lab.Planned(func() (next lab.Fault) {
				if len(faults) > 0 {
					next, faults = faults[0], faults[1:]
				}
				return next
			})
			w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: link})
			if w.wantBody(w.get(site), archive); link.Hits() != 2 {
				t.Errorf("%d connections were damaged", link.Hits())
			}
			w.wantFindings(want{kind: inspect.BadRecordMAC, outcome: inspect.Healed})
		})
	}
}

func TestProgramThatRefusesOurCAIsTunnelledNextTimeAndNoOther(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{})
	if _, _, err := fetch(w.tunnelled(), w.get(site)); err == nil {
		t.Fatal("the host was not intercepted")
	}
	lab.Eventually(w, true, func() bool { return len(recorded[inspect.Finding](w)) > 0 })
	w.wantBodyVia(w.tunnelled(), w.get(site), hello)
	w.dialTLS().Close() // Its hello is another program's, and it trusts only our CA.
	w.wantFindings(want{kind: inspect.CANotTrusted, cause: inspect.CauseClientAlert})
	w.wantResults(inspect.ResultClientRejected, inspect.ResultOK, inspect.ResultOK)
}

func TestClosesWithNoRequestAreSuspectOnlyIfNoClientAsks(t *testing.T) {
	for asks, wants := range map[bool][]want{true: nil, false: {{kind: inspect.CANotTrusted, cause: inspect.CauseNoRequest}}} {
		t.Run(fmt.Sprint("one asks=", asks), func(t *testing.T) {
			w := newWorld(t, true)
			w.Site(site, &lab.Origin{})
			if asks {
				conn := w.dialTLS()
				fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
				must(io.ReadAll(conn))
			}
			for range silentLimit {
				w.dialTLS().Close()
				lab.Eventually(w, 0, w.server.Connections)
			}
			w.wantFindings(wants...)
		})
	}
}

func TestSpareConnectionsAreNotSuspect(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{})
	w.dialTLS()
	for range 2 * silentLimit {
		w.dialTLS().Close()
	}
	lab.Eventually(w, true, func() bool { return w.server.Connections() == 1 })
	w.wantFindings()
}

func TestRecordsCredentialsOnlyAsFingerprints(t *testing.T) {
	w := newWorld(t, true)
	w.config.FingerprintKey = lab.Bytes(9, 32)
	w.Site(site, &lab.Origin{Handler: lab.Chunks(archive), Link: flipOnce()})
	w.wantBody(request(http.MethodGet, w.URL(site, "/SECRET?a=SECRET"), nil, "Authorization", "Bearer SECRET"), archive)
	w.stop()
	if found := recorded[inspect.Credential](w); len(found) != 1 || found[0].Scheme != "bearer" || found[0].Host != site {
		t.Errorf("%+v", found)
	}
	if all := fmt.Sprint(recorded[inspect.Record](w)); strings.Contains(all, "SECRET") {
		t.Error(all)
	}
}

func TestForbiddenOnThePublicPathIsPrivateLink(t *testing.T) {
	w := newWorld(t, true)
	w.Site(blob, &lab.Origin{IP: publicIP, Handler: status(http.StatusForbidden)})
	w.DNS.Set(blob, lab.Answer{Chain: []string{"acct.privatelink.blob.core.windows.net", "blob.dub14prdstr03a.store.core.windows.net"}, IPs: []string{publicIP}})
	w.wantBody(w.get(blob), nil)
	w.wantFindings(want{kind: inspect.PrivateLink, cause: inspect.CausePublicPath})
}

func TestConnectionThatLoggedInIsNeverShared(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{})
	transport := w.transport()
	transport.DisableKeepAlives = false
	w.wantBodyVia(transport, request(http.MethodGet, w.URL(site, "/"), nil, "Authorization", "NTLM abc"), hello)
	w.wantBody(w.get(site), hello)
	w.wantBodyVia(transport, w.get(site), hello)
	if got := origin.Requests(); got[0].RemoteAddr != got[2].RemoteAddr || got[0].RemoteAddr == got[1].RemoteAddr {
		t.Errorf("the requests came from %s, %s and %s", got[0].RemoteAddr, got[1].RemoteAddr, got[2].RemoteAddr)
	}
}

// rawOrigin answers one request on each connection with reply, and then calls end.
func (w *world) rawOrigin(reply string, end func(secured *tls.Conn)) {
	config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}}
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		secured := tls.Server(conn, config)
		if _, err := http.ReadRequest(bufio.NewReader(secured)); err == nil {
			fmt.Fprint(secured, reply)
			end(secured)
		}
	})
}

func TestOriginThatHangsUpAfterEachReplyHarmsNoClient(t *testing.T) {
	w := newWorld(t, true)
	w.rawOrigin("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello", func(secured *tls.Conn) {
		_, _ = secured.Read(make([]byte, 1)) // It looks reusable until it is reused.
		secured.Close()
	})
	for _, method := range []string{http.MethodGet, http.MethodGet, http.MethodPost, http.MethodPost} {
		w.wantBody(request(method, w.URL(site, "/"), nil), hello)
	}
	w.wantFindings()
}

// endsAbruptly reports whether the connection below TLS has reached its end.
type endsAbruptly struct {
	net.Conn
	ended bool
}

func (e *endsAbruptly) Read(p []byte) (int, error) {
	n, err := e.Conn.Read(p)
	e.ended = e.ended || err != nil
	return n, err
}

func TestCloseDelimitedBodyIsPassedOnAsItCame(t *testing.T) {
	for notifies, wants := range map[bool][]want{true: nil, false: {{kind: inspect.ConnectionLost, cause: inspect.CauseUnterminated}}} {
		t.Run(fmt.Sprint("close_notify=", notifies), func(t *testing.T) {
			w := newWorld(t, true)
			w.rawOrigin("HTTP/1.1 200 OK\r\n\r\nhello", func(secured *tls.Conn) {
				if notifies {
					secured.Close()
				}
			})
			raw, _, _ := w.connect(site, "")
			below, config := &endsAbruptly{Conn: raw}, w.trust()
			config.ServerName = site
			conn := tls.Client(below, config)
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: files.test\r\n\r\n")
			if got, err := io.ReadAll(conn); string(got) != "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhello" || err != nil || below.ended == notifies {
				t.Errorf("%q, %v, ended with no close_notify: %v", got, err, below.ended)
			}
			w.wantFindings(wants...)
		})
	}
}

func TestAbortNeverLooksLikeTheEndToAnHTTP10Client(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Handler: lab.Chunks(archive), Link: flipOnce()})
	conn := w.dialTLS()
	fmt.Fprint(conn, "POST / HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
	if got, err := io.ReadAll(conn); err == nil {
		t.Errorf("a clean end after %d bytes", len(got))
	}
}
