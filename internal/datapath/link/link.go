// Package link is the protected link between two tlsmedics: a [Client] opens
// tunnels through a [Gateway] with HTTP/3 CONNECT (RFC 9114, section 4.4). In
// QUIC a damaged packet is sent again, where TLS over TCP ends the connection.
//
// Beside its tunnels, each QUIC connection has one long request for reportPath. Its
// body is the client's heartbeat, and its reply is a line of JSON for each [report].
package link

import (
	"context"
	"net"
	"os"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/qlogwriter"
)

// Scheme marks a parent's URL as that of a gateway.
const Scheme = "quic"

const (
	reportPath = "/v1/reports"
	// plainHeader marks a CONNECT whose tunnel ends at the gateway, and carries plain requests as to any proxy.
	plainHeader = "Tlsmedic-Plain"
	// probeHeader marks one that its client wants no findings about.
	probeHeader = "Tlsmedic-Probe"
	// headerLimit bounds the head of a request or a reply.
	headerLimit = 16 << 10

	// handshakeTimeout leaves room for four lost hellos.
	handshakeTimeout = 3 * time.Second
	// idleTimeout is how long tunnels outlast a network that is down, as while a laptop moves to another.
	idleTimeout = 30 * time.Second

	// packetSize is the least that QUIC allows, and is never raised: quic-go does not come
	// down again, so a VPN that came up later would stop the link for good.
	packetSize = 1200
	// connectionWindow is out of reach, so that stalled tunnels cannot use it up and hold up the others.
	connectionWindow = 1 << 50
	// streamLimit leaves it to the gateway's own limit on clients to refuse one, with a reason.
	streamLimit = 1 << 20

	noError   = quic.ApplicationErrorCode(http3.ErrCodeNoError)
	cancelled = quic.StreamErrorCode(http3.ErrCodeRequestCanceled)
)

// newConfig returns the settings of both ends. Neither allows 0-RTT.
func newConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:             handshakeTimeout,
		MaxIdleTimeout:                   idleTimeout,
		InitialStreamReceiveWindow:       leastWindow,
		MaxStreamReceiveWindow:           mostWindow,
		InitialConnectionReceiveWindow:   connectionWindow,
		MaxConnectionReceiveWindow:       connectionWindow,
		InitialPacketSize:                packetSize,
		DisablePathMTUDiscovery:          true,
		EnableStreamResetPartialDelivery: true,
		Tracer:                           func(context.Context, bool, quic.ConnectionID) qlogwriter.Trace { return new(trace) },
	}
}

// newTransport takes socket over, but for closing it.
func newTransport(socket *net.UDPConn) *quic.Transport {
	// This is quic-go's only switch for a warning that it would write to stderr.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	return &quic.Transport{Conn: wrap(socket)}
}
