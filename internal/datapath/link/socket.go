package link

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// probeWait is how long an ICMP "port unreachable" may take to come back.
const probeWait = 500 * time.Millisecond

// A patientSocket counts a packet that has no route as lost. quic-go would end
// the connection, which can outlast the moment between two networks.
type patientSocket struct{ *net.UDPConn }

func (s patientSocket) WriteMsgUDP(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	n, oobn, err = s.UDPConn.WriteMsgUDP(p, oob, to)
	if noRoute(err) {
		return len(p), len(oob), nil
	}
	return n, oobn, err
}

func (s patientSocket) WriteTo(p []byte, to net.Addr) (int, error) {
	n, err := s.UDPConn.WriteTo(p, to)
	if noRoute(err) {
		return len(p), nil
	}
	return n, err
}

func noRoute(err error) bool {
	const winsockNetworkDown, winsockAddressGone syscall.Errno = 10050, 10049
	errno, ok := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENETDOWN, syscall.EADDRNOTAVAIL, winsockNetworkDown, winsockAddressGone:
		return true
	}
	return ok && inspect.Classify(errno).Cause == inspect.CauseUnreachable
}

// portClosed reports whether the machine at address says that nothing listens there.
// Only a connected socket hears that, and the link's own is not, so that it can change its address.
func portClosed(ctx context.Context, address netip.AddrPort) bool {
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return false
	}
	defer socket.Close()
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	context.AfterFunc(ctx, func() { socket.Close() })
	notQUIC := []byte{0}
	if _, err = socket.Write(notQUIC); err == nil {
		_, err = socket.Read(notQUIC)
	}
	return inspect.Classify(err).Cause == inspect.CauseRefused
}
