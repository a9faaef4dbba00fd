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

// A session is a client's QUIC connection to a gateway.
type session struct {
	gateway inspect.Target
	address netip.AddrPort
	memory  *budget.Budget
	emit    func(inspect.Record)
	// A spare session was made because the others were busy, and ends when it is not.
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
	// A retired session takes no more tunnels, and closes idle when the last has ended.
	retired bool
	idle    chan struct{}
}

func (s *session) connect(ctx context.Context, keys []key) error {
	// The socket is bound to no address, so the connection follows this machine to a new one.
	network := "udp6"
	if s.address.Addr().Is4() {
		network = "udp4"
	}
	socket, err := net.ListenUDP(network, nil)
	if err != nil {
		return unreachable(err)
	}
	s.transport = newTransport(socket)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(probeDelay, func() {
		if portClosed(ctx, s.address) {
			cancel(errPortClosed)
		}
	}).Stop()
	s.conn, err = s.transport.Dial(ctx, net.UDPAddrFromAddrPort(s.address), clientTLS(keys), newConfig())
	if err != nil {
		s.closeSocket()
		return unreachable(errors.Join(err, context.Cause(ctx)))
	}
	s.http = (&http3.Transport{DisableCompression: true, MaxResponseHeaderBytes: headerLimit}).NewClientConn(s.conn)
	s.silent, s.fellSilent = context.WithCancel(context.Background())
	s.established, s.idle = map[inspect.Target]int{}, make(chan struct{})
	return nil
}

func (s *session) closeSocket() {
	s.transport.Close()
	s.transport.Conn.Close()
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
func (s *session) open(ctx context.Context, to Destination) (net.Conn, error) {
	if !s.hold() {
		return nil, errStale
	}
	if !awaitRoom(ctx, s.memory) {
		s.release()
		return nil, &parent.Error{Cause: inspect.CauseParentUnreachable, Detail: "this tlsmedic has " + noRoom}
	}
	stream, err := s.ask(ctx, to)
	if err != nil {
		s.memory.Leave()
		s.release()
		return nil, err
	}
	s.count(to.Target, 1)
	tunnel := newTunnel(stream, s.conn, s.memory, func(cut bool) {
		if !cut {
			s.count(to.Target, -1)
		}
		s.release()
	})
	if s.conn.Context().Err() != nil { // It may have been counted too late to be named among those that were cut.
		tunnel.Close()
		return nil, errStale
	}
	return tunnel, nil
}

func (s *session) ask(ctx context.Context, to Destination) (*http3.RequestStream, error) {
	stream, err := s.http.OpenRequestStream(ctx)
	if err != nil {
		return nil, errStale
	}
	abort := func() {
		stream.CancelRead(cancelled)
		stream.CancelWrite(cancelled)
	}
	leaveContext, leaveSilence := context.AfterFunc(ctx, abort), context.AfterFunc(s.silent, abort)
	err = s.exchange(stream, to)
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

func (s *session) exchange(stream *http3.RequestStream, to Destination) error {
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
	refusal := parseReport(body, s.gateway)
	detail := sanitize.Text(fmt.Sprint(reply.StatusCode, " ", refusal.Reason))
	return &parent.Error{Cause: inspect.CauseParentRefused, Status: reply.StatusCode, Detail: detail, Fault: refusal.fault()}
}

func (s *session) count(target inspect.Target, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.established[target] += change
	if s.established[target] == 0 {
		delete(s.established, target)
	}
}

func (s *session) hold() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.retired {
		s.tunnels++
	}
	return !s.retired
}

func (s *session) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tunnels--
	if s.retired && s.tunnels == 0 {
		close(s.idle)
	}
}

func (s *session) load() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tunnels
}

func (s *session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.retired && s.tunnels == 0 {
		close(s.idle)
	}
	s.retired = true
}

func (s *session) isRetired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.retired
}
