package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// probeDelay is how long a handshake may take before the client asks whether the port is closed.
const probeDelay = 200 * time.Millisecond

var (
	errStale      = errors.New("the connection to the gateway is stale")
	errPortClosed = errors.New("the gateway's port is closed")
)

// A connection is a client's QUIC connection to a gateway.
type connection struct {
	gateway inspect.Target
	address netip.AddrPort
	memory  *budget.Budget
	emit    func(inspect.Record)
	// A spare connection was made because the others were busy, and ends when it is not.
	spare bool

	transport *quic.Transport
	conn      *quic.Conn
	http      *http3.ClientConn
	// silent ends once the gateway has let several heartbeats go unanswered.
	silent     context.Context
	fellSilent context.CancelFunc

	mu sync.Mutex
	// tunnels counts those that are open or opening.
	tunnels int
	// established counts the open ones by target. Those that were cut stay counted.
	established map[inspect.Target]int
	// A retired connection takes no more tunnels, and closes idle when the last has ended.
	retired bool
	idle    chan struct{}
}

func (c *connection) connect(ctx context.Context, keys []key) error {
	// The socket is bound to no address, so the connection follows this machine to a new one.
	network := "udp6"
	if c.address.Addr().Is4() {
		network = "udp4"
	}
	socket, err := net.ListenUDP(network, nil)
	if err != nil {
		return unreachable(err)
	}
	c.transport = newTransport(socket)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(probeDelay, func() {
		if portClosed(ctx, c.address) {
			cancel(errPortClosed)
		}
	}).Stop()
	c.conn, err = c.transport.Dial(ctx, net.UDPAddrFromAddrPort(c.address), clientTLS(keys), newConfig())
	if err != nil {
		c.closeSocket()
		return unreachable(errors.Join(err, context.Cause(ctx)))
	}
	c.http = (&http3.Transport{DisableCompression: true, MaxResponseHeaderBytes: headerLimit}).NewClientConn(c.conn)
	c.silent, c.fellSilent = context.WithCancel(context.Background())
	c.established, c.idle = map[inspect.Target]int{}, make(chan struct{})
	return nil
}

func (c *connection) closeSocket() {
	c.transport.Close()
	c.transport.Conn.Close()
}

// unreachable names the cause of a failed handshake.
func unreachable(err error) *parent.Error {
	refusal, refused := errors.AsType[*quic.TransportError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case refused && refusal.ErrorCode.IsCryptoError():
		return &parent.Error{Cause: inspect.CauseLinkKey}
	case refused && refusal.ErrorCode == quic.ConnectionRefused, errors.Is(err, errPortClosed):
		return &parent.Error{Down: true, Cause: inspect.CauseLinkClosed}
	case timeout != nil && timeout.Timeout():
		return &parent.Error{Down: true, Cause: inspect.CauseLinkSilent}
	}
	return &parent.Error{Down: true, Cause: inspect.CauseParentUnreachable, Detail: sanitize.Error(err)}
}

// open sends a CONNECT. Its error is errStale if a new connection may do better.
func (c *connection) open(ctx context.Context, to Destination) (net.Conn, error) {
	if !c.hold() {
		return nil, errStale
	}
	if !awaitRoom(ctx, c.memory) {
		c.release()
		return nil, &parent.Error{Cause: inspect.CauseParentUnreachable, Detail: "this tlsmedic has " + noRoom}
	}
	stream, err := c.ask(ctx, to)
	if err != nil {
		c.memory.Leave()
		c.release()
		return nil, err
	}
	c.count(to.Target, 1)
	tunnel := newTunnel(stream, c.conn, c.memory, func(cut bool) {
		if !cut {
			c.count(to.Target, -1)
		}
		c.release()
	})
	if c.conn.Context().Err() != nil { // It may have been counted too late to be named among those that were cut.
		tunnel.Close()
		return nil, errStale
	}
	return tunnel, nil
}

func (c *connection) ask(ctx context.Context, to Destination) (*http3.RequestStream, error) {
	stream, err := c.http.OpenRequestStream(ctx)
	if err != nil {
		return nil, errStale
	}
	abort := func() {
		stream.CancelRead(cancelled)
		stream.CancelWrite(cancelled)
	}
	leaveContext, leaveSilence := context.AfterFunc(ctx, abort), context.AfterFunc(c.silent, abort)
	err = c.exchange(stream, to)
	inTime, heard := leaveContext(), leaveSilence()
	switch {
	case !inTime:
		return nil, &parent.Error{Cause: inspect.CauseParentRefused, Status: http.StatusGatewayTimeout, Detail: "no answer in time"}
	case !heard:
		return nil, errStale
	case err != nil:
		abort()
		return nil, err
	}
	return stream, nil
}

func (c *connection) exchange(stream *http3.RequestStream, to Destination) error {
	request := &http.Request{Method: http.MethodConnect, Host: to.Authority, URL: &url.URL{Host: to.Authority}, Header: http.Header{"User-Agent": {"tlsmedic"}}}
	if to.Plain {
		request.Header.Set(plainHeader, "1")
	}
	if to.Probe {
		request.Header.Set(probeHeader, "1")
	}
	if stream.SendRequestHeader(request) != nil {
		return errStale
	}
	reply, err := stream.ReadResponse()
	switch {
	case err != nil, reply.StatusCode == http.StatusProxyAuthRequired: // The latter: this connection's key has been withdrawn.
		return errStale
	case reply.StatusCode == http.StatusOK:
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(stream, reportLimit)) // Without it, the status must do.
	refusal := parseReport(body, c.gateway)
	detail := sanitize.Text(fmt.Sprint(reply.StatusCode, " ", refusal.Reason))
	return &parent.Error{Cause: inspect.CauseParentRefused, Status: reply.StatusCode, Detail: detail, Fault: refusal.fault()}
}

func (c *connection) count(target inspect.Target, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.established[target] += change
	if c.established[target] == 0 {
		delete(c.established, target)
	}
}

func (c *connection) hold() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retired {
		c.tunnels++
	}
	return !c.retired
}

func (c *connection) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tunnels--
	if c.retired && c.tunnels == 0 {
		close(c.idle)
	}
}

func (c *connection) load() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tunnels
}

func (c *connection) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retired && c.tunnels == 0 {
		close(c.idle)
	}
	c.retired = true
}

func (c *connection) isRetired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retired
}
