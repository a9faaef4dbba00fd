package link

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

var hello = []byte("hello")

func TestDamageIsHealedAndCounted(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	conn := p.dial()
	p.path.FlipEvery.Store(50_000)
	roundTrip(t, conn, lab.Bytes(1, 2<<20))
	p.path.FlipEvery.Store(0)
	// A flip in the connection's ID looks like loss. One direction alone would come to half.
	flips, counted := p.path.Flips.Load(), int64(0)
	for counted < flips*2/3 {
		f := p.nextFinding()
		counted += int64(f.Evidence.Packets)
		if f.Kind != inspect.DamagedPackets || f.Fate != inspect.Spared || f.Evidence.Remedy != inspect.RemedyLink {
			t.Errorf("%+v", f)
		}
	}
	if counted > flips || flips < 20 {
		t.Errorf("%d of %d damaged packets were counted", counted, flips)
	}
}

func TestLossIsNoDamage(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	p.path.DropEvery.Store(50_000)
	conn := p.dial()
	roundTrip(t, conn, lab.Bytes(1, 1<<20))
	conn.Close()
	if found := p.findings(); len(found) > 0 {
		t.Errorf("%+v", found)
	}
}

func TestHalfClose(t *testing.T) {
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(bytes.ToUpper(all))
	})
	conn := p.dial()
	_, _ = conn.Write(hello)
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != "HELLO" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestResetsComeThrough(t *testing.T) {
	fromClient := make(chan error, 1)
	p := newPair(t, func(r *Request) {
		conn := r.Accept().(*tunnel)
		defer conn.Reset()
		_, err := conn.Read(make([]byte, 1))
		fromClient <- err
		_, _ = conn.Write(hello)
	})
	conn := p.dial()
	_, _ = conn.Write([]byte{1})
	<-fromClient
	if got, err := io.ReadAll(conn); string(got) != "hello" || causeOf(err) != inspect.CauseReset {
		t.Errorf("before the gateway's reset: %q, %v", got, err)
	}

	conn = p.dial()
	conn.Reset()
	if err := <-fromClient; causeOf(err) != inspect.CauseReset {
		t.Errorf("the client's reset arrived as %v", err)
	}
	if _, err := conn.Read(nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after the reset: %v", err)
	}
}

// A deadline that strikes anywhere in a stream loses no byte of it.
func TestDeadlinesLoseNothing(t *testing.T) {
	data := lab.Bytes(2, 300_000)
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		for piece := bytes.NewBuffer(data); piece.Len() > 0; {
			_, _ = conn.Write(piece.Next(100))
		}
	})
	conn := p.dial()
	var got bytes.Buffer
	for err := os.ErrDeadlineExceeded; errors.Is(err, os.ErrDeadlineExceeded); {
		_ = conn.SetReadDeadline(time.Now().Add(100 * time.Microsecond))
		_, err = got.ReadFrom(conn)
	}
	if !bytes.Equal(got.Bytes(), data) {
		t.Errorf("%d bytes of %d", got.Len(), len(data))
	}
}

func TestStalledTunnelsHoldUpNoOther(t *testing.T) {
	p := newPair(t, echo)
	for range 20 {
		stalled := p.dial()
		go func() { _, _ = stalled.Write(make([]byte, 1<<20)) }()
	}
	roundTrip(t, p.dial(), lab.Bytes(3, 2<<20))
}

func TestGatewayTellsItsFindings(t *testing.T) {
	steered := inspect.Finding{Target: site, Kind: inspect.WrongCertificate, Confidence: inspect.Confirmed, Severity: inspect.Warning, Outcome: inspect.Healed}
	failed := inspect.Finding{Target: site, Kind: inspect.DNSFailure, Confidence: inspect.Confirmed, Severity: inspect.Error}
	var requests atomic.Int64
	p := newPair(t, func(r *Request) {
		switch requests.Add(1) {
		case 1:
			r.Refuse(http.StatusForbidden, "outside --allow-to", nil)
		case 2:
			r.Observe(failed)
			r.Refuse(http.StatusBadGateway, "no address", &failed)
		default:
			conn := r.Accept()
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn)
			r.Observe(steered)
		}
	})
	if _, err := p.try(p.path.Addr); causeOf(err) != inspect.CauseParentRefused || !strings.Contains(err.Error(), "403 outside --allow-to") {
		t.Errorf("a rule: %v", err)
	}
	_, err := p.try(p.path.Addr)
	if refusal, _ := errors.AsType[*parent.Error](err); refusal == nil || refusal.Fault == nil || refusal.Fault.Kind != failed.Kind {
		t.Errorf("a failure: %#v", err)
	}
	p.dial().Close()
	found := append([]inspect.Fault{p.nextFinding()}, p.findings()...)
	if len(found) != 1 || found[0].Kind != steered.Kind || found[0].Evidence.Gateway != p.path.Addr.String() || found[0].Fate != inspect.Spared {
		t.Errorf("%+v", found)
	}
}

func TestQuietLinkStaysUpAndStillReports(t *testing.T) {
	t.Parallel()
	p := newPair(t, func(r *Request) {
		echo(r)
		r.Observe(inspect.Finding{Target: site, Kind: inspect.WrongCertificate, Confidence: inspect.Confirmed, Severity: inspect.Error})
	})
	conn := p.dial()
	p.awaitHeartbeats(silentBeats + 1)
	conn.Close()
	if f := p.nextFinding(); f.Kind != inspect.WrongCertificate || p.dial().conn != conn.conn {
		t.Errorf("the connection was replaced, or sent %+v", f)
	}
}

func TestEachFailureIsNamed(t *testing.T) {
	t.Parallel()
	p := newPair(t, func(*Request) { t.Error("a request got through") })
	want := func(when string, gateway netip.AddrPort, cause inspect.Cause) {
		t.Helper()
		if _, err := p.try(gateway); causeOf(err) != cause {
			t.Errorf("%s: %s, %v", when, causeOf(err), err)
		}
	}
	p.clientKeys.set(newerKey)
	want("with another key", p.path.Addr, inspect.CauseLinkKey)
	p.path.Blocked.Store(true)
	want("with UDP blocked", p.path.Addr, inspect.CauseLinkSilent)
	p.kill()
	needICMP(t)
	want("with the gateway stopped", p.socket.LocalAddr().(*net.UDPAddr).AddrPort(), inspect.CauseLinkClosed)
}

func needICMP(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Go hides a closed UDP port on Windows")
	}
}

// A key's name travels in the clear, so it must not be enough, at either end.
func TestBothEndsProveTheKey(t *testing.T) {
	p := newPair(t, func(*Request) { t.Error("a request got through") })
	right, _ := p.gateway.Keys.current()
	other := deriveKey(hello)

	wrongClient := right[0]
	wrongClient.client = other.client
	conn, err := quic.Dial(t.Context(), testSocket(t), p.socket.LocalAddr(), clientTLS([]key{wrongClient}), nil)
	if err == nil { // In TLS 1.3 the client finishes first.
		_, err = conn.AcceptStream(t.Context())
	}
	if unreachable(err).Cause != inspect.CauseLinkKey {
		t.Errorf("a client with the name alone: %v", err)
	}

	wrongGateway := right[0]
	wrongGateway.gateway = other.gateway
	_, err = quic.Dial(t.Context(), testSocket(t), p.socket.LocalAddr(), clientTLS([]key{wrongGateway}), nil)
	if unreachable(err).Cause != inspect.CauseLinkKey {
		t.Errorf("a gateway with the name alone: %v", err)
	}
}

func testSocket(t *testing.T) *net.UDPConn {
	socket := lab.ListenUDP()
	t.Cleanup(func() { socket.Close() })
	return socket
}

// With no session to resume, no client can send 0-RTT data.
func TestGatewayGivesNoTicket(t *testing.T) {
	p := newPair(t, echo)
	keys, _ := p.gateway.Keys.current()
	config := clientTLS(keys)
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for range 2 {
		conn, err := quic.DialEarly(t.Context(), testSocket(t), p.socket.LocalAddr(), config, nil)
		if err != nil {
			t.Fatal(err)
		}
		<-new(http3.Transport).NewClientConn(conn).ReceivedSettings()
		if state := conn.ConnectionState(); state.Used0RTT || state.TLS.DidResume {
			t.Error("a session was resumed")
		}
		_ = conn.CloseWithError(noError, "")
	}
}

func TestKeyChangesWithoutAnOutage(t *testing.T) {
	p := newPair(t, echo)
	long := p.dial()
	p.gatewayKeys.set(oldKey, newerKey)
	roundTrip(t, p.dial(), hello)
	p.clientKeys.set(newerKey)
	p.gatewayKeys.set("half writ")
	roundTrip(t, p.dial(), hello)
	p.gatewayKeys.set(newerKey)
	roundTrip(t, p.dial(), hello)
	roundTrip(t, long, hello)

	p.gatewayKeys.set(oldKey)
	if _, err := p.try(p.path.Addr); causeOf(err) != inspect.CauseLinkKey {
		t.Errorf("a key that was withdrawn still opens tunnels: %v", err)
	}
}

func TestRestartIsNamedAndSurvived(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	cut := p.dial()
	p.awaitHeartbeats(2)
	p.kill()
	p.restart()
	if _, err := cut.Read(make([]byte, 1)); causeOf(err) != inspect.CauseReset {
		t.Errorf("the old tunnel ended with %v", err)
	}
	cut.Close()
	if f := p.nextFinding(); f.Target != site || f.Kind != inspect.ConnectionLost || f.Evidence.Cause != inspect.CauseLinkRestarted {
		t.Errorf("%+v", f)
	}
	p.dial().Close()

	// Between tunnels, a restart costs nothing.
	p.kill()
	p.restart()
	conn := p.dial()
	roundTrip(t, conn, hello)
	conn.Close()
	if found := p.findings(); len(found) > 0 {
		t.Errorf("%+v", found)
	}
}

// The last tunnel closes the moment that it fails, which can be before quic-go has said why the connection ended.
func TestCutIsNamedHoweverSoonItsTunnelCloses(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	for range 20 {
		cut := p.dial()
		roundTrip(t, cut, hello)
		p.stop()
		_, _ = cut.Read(make([]byte, 1))
		cut.Close()
		if f := p.nextFinding(); f.Kind != inspect.ConnectionLost || f.Evidence.Cause != inspect.CauseLinkRestarted {
			t.Fatalf("%+v", f)
		}
		p.kill()
		p.restart()
	}
}

func TestOwnHangUpIsNoLoss(t *testing.T) {
	for err, want := range map[error]inspect.Cause{
		&quic.ApplicationError{ErrorCode: noError}:               "",
		&quic.ApplicationError{ErrorCode: noError, Remote: true}: inspect.CauseLinkRestarted,
		&quic.StatelessResetError{}:                              inspect.CauseLinkRestarted,
		errPortClosed:                                            inspect.CauseLinkRestarted,
		&quic.IdleTimeoutError{}:                                 inspect.CauseLinkSilent,
	} {
		if got := causeOfLoss(err); got != want {
			t.Errorf("%v: %q, want %q", err, got, want)
		}
	}
}

func TestGatewayThatStaysDownIsNoticed(t *testing.T) {
	needICMP(t)
	t.Parallel()
	p := newPair(t, echo)
	conn, err := p.try(p.socket.LocalAddr().(*net.UDPAddr).AddrPort())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	p.kill()
	if f := p.nextFinding(); f.Evidence.Cause != inspect.CauseLinkRestarted {
		t.Errorf("%+v", f)
	}
}

func TestTunnelSurvivesANewAddress(t *testing.T) {
	t.Parallel()
	moved := make(chan struct{})
	data := lab.Bytes(4, 1<<20)
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		<-moved
		_, _ = conn.Write(data)
	})
	conn := p.dial()
	p.path.Rebind()
	close(moved)
	if got, err := io.ReadAll(conn); !bytes.Equal(got, data) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}

func TestDrainWaitsForTunnels(t *testing.T) {
	p := newPair(t, echo)
	conn := p.dial()
	p.drain()
	roundTrip(t, conn, lab.Bytes(5, 1<<20))
	conn.Close()
	<-p.stopped
	if found := p.findings(); len(found) > 0 {
		t.Errorf("%+v", found)
	}
}

func FuzzReport(f *testing.F) {
	f.Add(`{"finding":{"host":"a.test","port":443,"kind":"dns_failure","severity":"error","evidence":{"detail":"\u001b[2J"}},"damaged_packets":2}`)
	f.Add(`{"reason":"a\nb","damaged_packets":-1,"finding":{"kind":"new"}}`)
	f.Fuzz(func(t *testing.T, line string) {
		r := parseReport([]byte(line), site)
		text := r.Reason
		if r.Finding != nil {
			text += r.Finding.Host + string(r.Finding.Kind) + r.Finding.Evidence.Detail
		}
		if r.Damaged < 0 || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
			t.Errorf("%+v", r)
		}
	})
}

func BenchmarkDownload(b *testing.B) {
	chunk := make([]byte, 64<<10)
	p := newPair(b, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		for err := error(nil); err == nil; {
			_, err = conn.Write(chunk)
		}
	})
	conn, err := p.try(p.socket.LocalAddr().(*net.UDPAddr).AddrPort())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	buffer := make([]byte, 1<<20)
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		if _, err := io.ReadFull(conn, buffer); err != nil {
			b.Fatal(err)
		}
	}
}
