package link

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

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
