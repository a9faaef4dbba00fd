package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// carelessTLS shakes hands as a client that takes any certificate. An empty name sends no SNI.
func (w *world) carelessTLS(host, name string) *tls.Conn {
	w.Helper()
	raw, _, _ := w.connect(host, "")
	conn := tls.Client(raw, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if err := conn.Handshake(); err != nil {
		w.Fatal(err)
	}
	return conn
}

func (w *world) awaitResult() {
	w.Helper()
	lab.Eventually(w, true, func() bool { return len(recorded[inspect.Handshake](w)) > 0 })
}

func TestResultDoesNotWaitForAServerThatNeverCloses(t *testing.T) {
	w := newWorld(t, false)
	w.config.ObserveOnly = true
	w.config.NoProbe = func(inspect.Target) bool { return true }
	w.DNS.Set(site, lab.At("127.0.0.1"))
	patience, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1))
		w.skip(silence)
		giveUp()
		<-t.Context().Done()
	})
	raw, _, _ := w.connect(site, "")
	if tls.Client(raw, &tls.Config{ServerName: site}).HandshakeContext(patience) == nil {
		t.Fatal("a silent server answered")
	}
	w.awaitResult()
	w.wantResults(inspect.ResultTimeout)
}

func TestUnusedConnectionToAPrivateCAIsNoError(t *testing.T) {
	note := want{kind: inspect.UntrustedCertificate, severity: inspect.Info}
	t.Run("beside one that is used", func(t *testing.T) {
		w := newWorld(t, false)
		w.Site(site, &lab.Origin{Certificate: lab.NewAuthority("Cluster").Issue(site)})
		spare := w.carelessTLS(site, site)
		fmt.Fprint(w.carelessTLS(site, site), "GET / HTTP/1.0\r\n\r\n")
		w.awaitResult()
		spare.Close()
		w.wantFindings(note, note)
	})
	t.Run("kept for later", func(t *testing.T) {
		w := newWorld(t, false)
		w.Site(site, &lab.Origin{Certificate: lab.NewAuthority("Cluster").Issue(site)})
		spare := w.carelessTLS(site, site)
		w.skip(silence)
		spare.Close()
		w.wantFindings(note)
	})
}

func TestCarelessClientDoesNotStopOthersBeingSteered(t *testing.T) {
	w := newWorld(t, false)
	w.Serve(&lab.Origin{IP: vaultIP, Certificate: w.Root.Issue("other.test")})
	w.Serve(&lab.Origin{IP: blobIP, Certificate: w.Root.Issue(blob)})
	w.DNS.Set(blob, lab.At(vaultIP, blobIP))
	fmt.Fprint(w.carelessTLS(blob, ""), "GET / HTTP/1.0\r\n\r\n")
	w.awaitResult()
	w.wantBody(w.get(blob), hello)
}

// earlyData puts records behind the hello, as a client with early data does.
type earlyData struct {
	net.Conn
	sent bool
}

func (c *earlyData) Write(p []byte) (int, error) {
	if c.sent {
		return c.Conn.Write(p)
	}
	c.sent = true
	_, err := c.Conn.Write(fmt.Appendf(nil, "%s\x14\x03\x03\x00\x01\x01\x14\x03\x03\x00\x01\x01", p))
	return len(p), err
}

func TestEarlyDataGoesWhereTheLastClientWasSteered(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(vaultIP))
	w.reference(blobIP)
	w.wantBody(w.get(blob), hello)
	raw, _, _ := w.connect(blob, "")
	if err := tls.Client(&earlyData{Conn: raw}, &tls.Config{ServerName: blob, RootCAs: w.Root.Pool()}).Handshake(); err != nil {
		t.Errorf("%.200v", err)
	}
}

func TestDeadAddressDoesNotPinAHostThatMoves(t *testing.T) {
	w := newWorld(t, false)
	old := w.Serve(&lab.Origin{IP: "10.1.0.1", Certificate: w.Root.Issue(site)})
	moved := w.Serve(&lab.Origin{IP: "10.1.0.2", Certificate: w.Root.Issue(site), Handler: lab.Chunks([]byte("moved"))})
	w.DNS.Set(site, lab.At("10.1.0.99", old.IP))
	w.wantBody(w.get(site), hello)
	w.DNS.Set(site, lab.At("10.1.0.99", moved.IP))
	w.config.Resolver.Fresh(t.Context(), site)
	w.wantBody(w.get(site), []byte("moved"))
}

func TestShutdownWaitsForTheLastClientsVerdict(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(vaultIP))
	w.config.ObserveOnly = true
	var dials atomic.Int32
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if dials.Add(1) > 1 {
			<-w.server.draining.Done()
		}
		return w.Dial(ctx, to)
	}
	_, _, _ = fetch(w.transport(), w.get(blob))
	if err := w.server.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	w.wantResults(inspect.ResultWrongCertificate)
}

func TestOutageThatPassesIsNotBlamedOnTheHellosSize(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	var over atomic.Bool
	w.forward(blobIP, func(_ *net.TCPConn, first []byte) bool {
		if len(first) < 1300 {
			over.Store(true)
		}
		return over.Load()
	})
	w.DNS.Set(blob, lab.At(middleIP))
	w.wantAbort(w.get(blob), nil)
	w.wantFindings(want{kind: inspect.HandshakeFailed, cause: inspect.CauseReset})
}

func TestRefusedClientCertificateIsNotDamage(t *testing.T) {
	w := newWorld(t, false)
	posted := make(chan struct{})
	w.DNS.Set(site, lab.At("127.0.0.1"))
	config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}, ClientAuth: tls.RequireAnyClientCert}
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		if tls.Server(conn, config).Handshake() != nil {
			select {
			case <-posted:
			case <-t.Context().Done():
			}
			_, _ = conn.Write(append([]byte{23, 3, 3, 0, 19}, make([]byte, 19)...)) // As close_notify looks.
			_ = conn.CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	conn := w.dialTLS()
	must(conn.Write(archive[:4<<10]))
	close(posted)
	_, _ = io.Copy(io.Discard, conn.NetConn())
	conn.Close()
	w.wantReason(inspect.ReasonNoClientCertificate, want{kind: inspect.HandshakeFailed, severity: inspect.Error})
}

func TestClientThatLeavesWithoutAWordHasAnOldVerdictChecked(t *testing.T) {
	w := newWorld(t, false)
	w.verifyThenSwapCertificate()
	w.skip(2 * time.Second)
	w.carelessTLS(blob, blob).Close() // As curl does, which checks the name after the handshake.
	w.wantResults(inspect.ResultOK, inspect.ResultWrongCertificate)
}

func TestObserveOnlyNeverReconnects(t *testing.T) {
	w := newWorld(t, true)
	w.config.ObserveOnly = true
	w.Serve(&lab.Origin{IP: blobIP, Certificate: w.Root.Issue(site), Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Connection", "close")
		fmt.Fprint(rw, "hello")
	})})
	var dropNext atomic.Bool
	w.forward(blobIP, func(*net.TCPConn, []byte) bool { return !dropNext.Swap(false) })
	w.DNS.Set(site, lab.At(middleIP))
	w.wantBody(w.get(site), hello)
	dropNext.Store(true)
	w.wantAbort(w.get(site), nil)
}
