package link

import (
	"net"
	"net/netip"
	"runtime"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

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

func TestRestartIsNamedAndSurvived(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	cut := p.dial()
	p.awaitHeartbeats(cut, 2)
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
