package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// wantReason is wantFindings for findings that all have one reason.
func (w *world) wantReason(reason inspect.Reason, wants ...want) {
	w.Helper()
	for _, f := range w.wantFindings(wants...) {
		if f.Evidence.Reason != reason {
			w.Errorf("want the reason %q: %+v", reason, f)
		}
	}
}

// blackHole loses a full packet, and so all that follows it in that direction.
type blackHole struct {
	net.Conn
	arrived *bufio.Reader
	// stuck and deaf say that a packet has been lost, on the way out and on the way in.
	stuck atomic.Bool
	deaf  bool
	// swallowed counts the connections that have gone deaf.
	swallowed *atomic.Int32
}

func (b *blackHole) Write(p []byte) (int, error) {
	if len(p) >= probe.FullPacket {
		b.stuck.Store(true)
	}
	if b.stuck.Load() {
		return len(p), nil
	}
	return b.Conn.Write(p)
}

func (b *blackHole) Read(p []byte) (int, error) {
	if _, err := b.arrived.Peek(1); err != nil {
		return 0, err
	}
	if !b.deaf {
		if b.arrived.Buffered() < probe.FullPacket {
			return b.arrived.Read(p)
		}
		b.deaf = true
		b.swallowed.Add(1)
	}
	_, err := io.Copy(io.Discard, b.arrived)
	return 0, cmp.Or(err, io.EOF)
}

// narrowPath serves site behind a black hole that only connections with small segments pass.
// It counts the connections on which a packet from the server is lost.
func (w *world) narrowPath(origin *lab.Origin) *atomic.Int32 {
	if runtime.GOOS != "linux" {
		w.Skip("the segment size is set before connecting only on Linux")
	}
	w.Site(site, origin)
	swallowed := new(atomic.Int32)
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		dialer := socket.Dialer(ctx)
		conn, err := dialer.DialContext(ctx, "tcp", to.String())
		if err != nil || dialer.Control != nil {
			return conn, err
		}
		return &blackHole{Conn: conn, arrived: bufio.NewReader(conn), swallowed: swallowed}, nil
	}
	return swallowed
}

func TestSmallSegmentsHealAHandshakeAndAreKept(t *testing.T) {
	eachMode(t, func(w *world) {
		w.narrowPath(&lab.Origin{Handler: lab.File(archive)})
		w.wantBody(w.get(site), archive)
		w.wantBody(w.get(site), archive)
		w.wantReason(inspect.ReasonPathMTU, want{outcome: inspect.Healed, remedy: inspect.RemedySmallSegments})
	})
}

func TestDownloadThatHangsPassesTheNextTime(t *testing.T) {
	w := newWorld(t, false)
	neverCloses := http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = rw.Write(archive)
		<-t.Context().Done() // Its close would get through this black hole, as through no real one, and might overtake the client's.
	})
	origin := &lab.Origin{Handler: inTurn(neverCloses, lab.File(archive)), TLS: func(c *tls.Config) { c.DynamicRecordSizingDisabled = true }}
	swallowed := w.narrowPath(origin)
	raw, _, _ := w.connect(site, "")
	conn := tls.Client(raw, &tls.Config{ServerName: site, RootCAs: w.Root.Pool(), CurvePreferences: []tls.CurveID{tls.X25519}})
	if err := w.get(site).Write(conn); err != nil {
		t.Fatal(err)
	}
	lab.Eventually(w, true, func() bool { return len(origin.Requests()) == 1 && swallowed.Load() > 0 })
	w.skip(silence)
	conn.Close()
	lab.Eventually(w, true, func() bool { return len(recorded[inspect.Finding](w)) > 0 })
	w.wantBody(w.get(site), archive)
	w.wantReason(inspect.ReasonPathMTU, want{kind: inspect.ConnectionLost, severity: inspect.Error})
}

// varying serves another service's certificate on every nth connection.
func (w *world) varying(nth int32) {
	right, wrong := w.Root.Issue(lab.StorageNames("blob")...), w.Root.Issue(lab.StorageNames("table")...)
	var hellos atomic.Int32
	w.Site(blob, &lab.Origin{
		Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Connection", "close")
			fmt.Fprint(rw, "hello")
		}),
		TLS: func(c *tls.Config) {
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				if hellos.Add(1)%nth == 0 {
					return &wrong, nil
				}
				return &right, nil
			}
		},
	})
}

func TestWrongCertificateNowAndThen(t *testing.T) {
	t.Run("is named in a tunnel", func(t *testing.T) {
		w := newWorld(t, false)
		w.varying(5)
		for range 3 { // The first has a probe beside it.
			w.wantBody(w.get(blob), hello)
		}
		w.wantWrongName(w.transport())
		w.wantReason(inspect.ReasonCertificateVaries, want{kind: inspect.WrongCertificate, severity: inspect.Error})
	})
	t.Run("is healed when intercepting", func(t *testing.T) {
		w := newWorld(t, true)
		w.varying(5)
		for range 6 {
			w.wantBody(w.get(blob), hello)
		}
		w.wantReason(inspect.ReasonCertificateVaries, want{kind: inspect.WrongCertificate, outcome: inspect.Healed, remedy: inspect.RemedyReconnect})
	})
}

func TestClientsThatFailAlikeShareOneSetOfExperiments(t *testing.T) {
	for _, barred := range []bool{false, true} {
		w := quietWorld(t, false)
		w.config.NoProbe = func(inspect.Target) bool { return barred }
		w.azure()
		var hellos atomic.Int32
		w.forward(blobIP, func(_ *net.TCPConn, first []byte) bool {
			hellos.Add(1)
			return !bytes.Contains(first, []byte(blob))
		})
		w.DNS.Set(blob, lab.At(middleIP))
		const clients = 5
		reason, most := inspect.ReasonNameFiltered, int32(2*clients+1+18) // Each client is tried twice, and there is one probe.
		if barred {
			reason, most = "", 2*clients
		} else if lab.UnderWine() {
			most += 18 // Wine shows some of the resets as orderly ends, which are another symptom.
		}
		var wants []want
		for range clients {
			w.wantAbort(w.get(blob), nil)
			wants = append(wants, want{kind: inspect.HandshakeFailed})
		}
		w.wantReason(reason, wants...)
		if hellos.Load() > most {
			t.Errorf("with probes barred %v: %d hellos", barred, hellos.Load())
		}
	}
}

func TestClientCertificateIsNamed(t *testing.T) {
	eachVersion(t, func(w *world, version func(*tls.Config)) {
		w.Site(site, &lab.Origin{TLS: func(c *tls.Config) {
			version(c)
			c.ClientAuth, c.ClientCAs = tls.RequireAndVerifyClientCert, w.Root.Pool()
		}})
		expired := w.Root.IssueWith(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }, "client")
		transport := w.transport()
		transport.TLSClientConfig.Certificates = []tls.Certificate{expired}
		if _, _, err := fetch(transport, w.get(site)); err == nil {
			w.Fatal("the server took an expired certificate")
		}
		w.wantReason(inspect.ReasonBadClientCertificate, want{kind: inspect.HandshakeFailed, severity: inspect.Error})
	})
}

func TestFlawedCertificateIsTunnelledWithNoAlarmButFailsACheck(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Certificate: w.Root.IssueWith(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }, site)})
	w.wantBodyVia(w.tunnelled(), w.get(site), hello)
	w.awaitResult()
	w.server.Check(t.Context(), inspect.Target{Host: site, Port: w.Port})
	w.wantReason(inspect.ReasonKeyUsage, want{kind: inspect.HandshakeFailed, severity: inspect.Error})
}

func TestHelloToAServerThatSpeaksFirst(t *testing.T) {
	w := newWorld(t, false)
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		fmt.Fprint(conn, "SSH-2.0-OpenSSH_9.2\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	raw, reader, _ := w.connect(site, "")
	must(reader.ReadString('\n'))
	fmt.Fprint(raw, "\x16\x03\x01\x02\x00\x01")
	w.wantReason(inspect.ReasonOtherProtocol, want{cause: inspect.CauseNotTLS})
}

func TestAddressThatJustWorkedOutlivesWrongAnswers(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.DNS.Set(blob, lab.At(blobIP))
		w.wantBody(w.get(blob), hello)
		for _, wrong := range []string{vaultIP, tableIP} {
			w.DNS.Set(blob, lab.At(wrong))
			w.config.Resolver.Fresh(t.Context(), blob)
			w.wantBody(w.get(blob), hello)
		}
	})
}

func TestRetiredAddressNeverStandsInForADeadOne(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*world){
		"refusal": func(*world) {},
		"hang-up": func(w *world) { w.ServeTCP(middleIP, func(*net.TCPConn) {}) },
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(w *world) {
				retired := w.Site(site, &lab.Origin{IP: "10.1.0.2"})
				w.wantBody(w.get(site), hello)
				fail(w)
				w.DNS.Set(site, lab.At(middleIP))
				w.config.Resolver.Fresh(t.Context(), site)
				if _, _, err := fetch(w.transport(), request(http.MethodPost, w.URL(site, "/"), hello)); err == nil || len(retired.Requests()) != 1 {
					w.Errorf("%v, and %d requests at the old address", err, len(retired.Requests()))
				}
			})
		})
	}
}

func TestSettleNamesAConnectThatItsClientGaveUpOn(t *testing.T) {
	w := newWorld(t, false)
	w.DNS.Set(site, lab.At("127.0.0.1"))
	patience, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	w.config.Dial = func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		w.skip(silence + silence/2)
		giveUp()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if _, _, err := fetch(w.transport(), w.get(site).WithContext(patience)); err == nil {
		t.Fatal("a dead address answered")
	}
	w.server.Settle(t.Context(), 0)
	if found := recorded[inspect.Finding](w); len(found) != 1 || found[0].Evidence.Cause != inspect.CauseUnreachable {
		t.Errorf("%+v", found)
	}
}
