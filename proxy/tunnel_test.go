package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func eachVersion(t *testing.T, test func(w *world, version func(*tls.Config))) {
	t.Parallel()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) { test(newWorld(t, false), func(c *tls.Config) { c.MaxVersion = version }) })
	}
}

func TestTunnelRecordsEachHandshakeAndProbesOnce(t *testing.T) {
	eachVersion(t, func(w *world, version func(*tls.Config)) {
		origin := w.Site(site, &lab.Origin{Handler: lab.File(archive), TLS: version, HTTP2: true})
		w.wantBody(w.get(site), archive)
		state := w.wantBody(w.get(site), archive).TLS
		w.wantFindings()
		w.wantResults(inspect.ResultOK, inspect.ResultOK)

		h := recorded[inspect.Handshake](w)[0]
		if h.Version != tls.VersionName(state.Version) || h.Cipher != tls.CipherSuiteName(state.CipherSuite) || h.ALPN != "h2" ||
			h.Issuer != "Lab Root CA" || h.Address != origin.IP || h.Intercepted || !h.Expiry.Equal(origin.Certificate.Leaf.NotAfter) {
			w.Errorf("%+v", h)
		}
		if transfer := recorded[inspect.Transfer](w)[0]; transfer.Received < int64(len(archive)) || transfer.Sent == 0 {
			w.Errorf("%+v", transfer)
		}
		if origin.Connections() != 3 || len(origin.Requests()) != 2 {
			w.Errorf("%d connections and %d requests", origin.Connections(), len(origin.Requests()))
		}
	})
}

func TestProbeConnectsBeforeTheHelloOnPort443(t *testing.T) {
	w := newWorld(t, false)
	origin := w.Site(site, &lab.Origin{})
	raw, _, _ := w.send("CONNECT " + site + ":443 HTTP/1.1\r\n\r\n")
	lab.Eventually(w, true, func() bool { return origin.Connections() == 2 })
	conn := tls.Client(raw, &tls.Config{ServerName: site, RootCAs: w.Root.Pool()})
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if reply, err := io.ReadAll(conn); !strings.HasSuffix(string(reply), "hello") || origin.Connections() != 2 {
		t.Errorf("%q, %v, %d connections", reply, err, origin.Connections())
	}
}

func TestHandshakeWithNoRequestIsOK(t *testing.T) {
	eachVersion(t, func(w *world, version func(*tls.Config)) {
		w.Site(site, &lab.Origin{TLS: version})
		w.dialTLS().Close()
		w.wantResults(inspect.ResultOK)
		w.wantFindings()
	})
}

func TestClientThatRefusesAGoodCertificate(t *testing.T) {
	eachVersion(t, func(w *world, version func(*tls.Config)) {
		w.Site(site, &lab.Origin{TLS: version})
		transport := w.transport()
		transport.TLSClientConfig.RootCAs = lab.NewAuthority("Narrow").Pool()
		if _, _, err := fetch(transport, w.get(site)); err == nil {
			w.Fatal("the client accepted it")
		}
		w.wantResults(inspect.ResultClientRejected)
		w.wantFindings(want{kind: inspect.HandshakeFailed, cause: inspect.CauseClientAlert, severity: inspect.Error})
	})
}

// verifyThenSwapCertificate leaves the proxy with a good verdict on blob, which now serves a vault's certificate.
func (w *world) verifyThenSwapCertificate() {
	var current atomic.Pointer[tls.Certificate]
	current.Store(new(w.Root.Issue(blob)))
	w.Site(blob, &lab.Origin{TLS: func(c *tls.Config) {
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }
	}})
	w.wantBody(w.get(blob), hello)
	current.Store(new(w.Root.Issue(lab.KeyVaultNames()...)))
}

func TestRefusalVoidsAnOldVerdict(t *testing.T) {
	w := newWorld(t, false)
	w.verifyThenSwapCertificate()
	w.wantWrongName(w.transport())
	w.wantResults(inspect.ResultOK, inspect.ResultWrongCertificate)
}

func TestContentClientMakesAnyCertificateANote(t *testing.T) {
	for kind, name := range map[inspect.Kind]string{inspect.UntrustedCertificate: site, inspect.WrongCertificate: "kubernetes"} {
		t.Run(string(kind), func(t *testing.T) {
			eachMode(t, func(w *world) {
				origin := w.Site(site, &lab.Origin{Certificate: lab.NewAuthority("Cluster").Issue(name)})
				transport := w.transport()
				transport.TLSClientConfig.InsecureSkipVerify = true
				if !w.wantBodyVia(transport, w.get(site), hello).TLS.PeerCertificates[0].Equal(origin.Certificate.Leaf) {
					w.Error("the proxy vouched for a certificate that it could not verify")
				}
				w.wantResults(inspect.ResultOK)
				w.wantFindings(want{kind: kind, severity: inspect.Info})
			})
		})
	}
}

func TestServerAlertIsNamed(t *testing.T) {
	w := newWorld(t, false)
	w.Site(site, &lab.Origin{TLS: func(c *tls.Config) { c.MinVersion = tls.VersionTLS13 }})
	transport := w.transport()
	transport.TLSClientConfig.MaxVersion = tls.VersionTLS12
	if _, _, err := fetch(transport, w.get(site)); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("the alert did not reach the client: %v", err)
	}
	w.wantResults(inspect.ResultAlert)
	if f := w.wantFindings(want{cause: inspect.CauseServerAlert})[0]; !strings.Contains(f.Summary, "protocol version") {
		t.Error(f.Summary)
	}
}

func TestTunnelSuspectsDamageButNotACancel(t *testing.T) {
	for name, wants := range map[string][]want{"cancel": nil, "damage": {{kind: inspect.BadRecordMAC, cause: inspect.CauseTwoAlerts}}} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, func(w *world, version func(*tls.Config)) {
				// The origin then waits, so that no unread byte turns the client's close into a reset.
				origin := &lab.Origin{TLS: version, Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
					_, _ = rw.Write(archive[:40<<10])
					<-r.Context().Done()
				})}
				if wants != nil {
					origin.Link = lab.Once(lab.FlipDown, 20<<10)
				}
				w.Site(site, origin)
				resp := must(w.transport().RoundTrip(w.get(site)))
				_, _ = io.CopyN(io.Discard, resp.Body, 30<<10)
				resp.Body.Close()
				w.wantFindings(wants...)
			})
		})
	}
}

func TestTunnelNamesAResetDownload(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	w := newWorld(t, false)
	w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: lab.Once(lab.Reset, 1<<20)})
	w.wantAbort(w.get(site), archive)
	w.wantFindings(want{kind: inspect.ConnectionLost, cause: inspect.CauseReset, obstacle: inspect.ObstacleTunnel})
}

func TestOtherProtocolsPassUntouched(t *testing.T) {
	for name, c := range map[string]struct{ banner, early string }{
		"server first":    {banner: "220 mail\n"},
		"client first":    {early: "PING\n"},
		"almost a hello":  {early: "\x16\x03\x01\x00\x05\x02oops"},
		"half of a hello": {early: "\x16\x03\x01\x02\x00\x01"},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(w *world) {
				w.DNS.Set(site, lab.At("127.0.0.1"))
				w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
					fmt.Fprint(conn, c.banner)
					heard, _ := io.ReadAll(conn)
					fmt.Fprintf(conn, "heard %s", heard)
				})
				conn, reader, _ := w.connect(site, c.early)
				banner := must(reader.Peek(len(c.banner)))
				if _ = conn.CloseWrite(); string(banner) != c.banner {
					w.Errorf("banner %q", banner)
				}
				if got, err := io.ReadAll(reader); string(got) != c.banner+"heard "+c.early || err != nil {
					w.Errorf("%q, %v", got, err)
				}
				w.wantResults(inspect.ResultNotTLS)
				w.wantFindings()
			})
		})
	}
}

// dribble sends a few bytes at a time.
type dribble struct{ net.Conn }

func (d dribble) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; rest = rest[min(7, len(rest)):] {
		if _, err := d.Conn.Write(rest[:min(7, len(rest))]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func TestHelloInPiecesIsStillSteered(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.DNS.Set(blob, lab.At(vaultIP, blobIP))
		raw, _, _ := w.connect(blob, "")
		config := w.trust()
		config.ServerName = blob
		if err := tls.Client(dribble{raw}, config).Handshake(); err != nil {
			w.Errorf("%.200v", err)
		}
	})
}
