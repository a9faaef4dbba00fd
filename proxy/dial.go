package proxy

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// dial connects to an address of the target, or through the parent. Early holds any bytes that came with the parent's answer.
func (r *route) dial(ctx context.Context, address netip.Addr) (conn net.Conn, early []byte, err error) {
	if r.parent == nil {
		conn, err = r.config.Dial(ctx, netip.AddrPortFrom(address, uint16(r.target.Port)))
		return socket.Lean(conn), nil, err
	}
	toParent, err := r.dialParent(ctx)
	if err != nil {
		return nil, nil, &parent.Error{Cause: inspect.CauseParentUnreachable, Detail: sanitize.Error(err)}
	}
	var roots *x509.CertPool
	if r.parent.Scheme == "https" {
		roots = r.roots()
	}
	if r.plain {
		conn, err = parent.Secure(ctx, toParent, r.parent, roots)
	} else {
		conn, early, err = parent.Connect(ctx, toParent, r.parent, r.target.HostPort(), roots)
	}
	if err != nil {
		toParent.Close()
		return nil, nil, err
	}
	return conn, early, nil
}

// dialParent gives each of the parent's addresses a share of the time.
func (r *route) dialParent(ctx context.Context) (conn net.Conn, err error) {
	where := parent.Target(r.parent)
	addresses := r.config.Resolver.Lookup(ctx, where.Host).Addresses
	err = errors.New("its name has no address")
	for _, address := range addresses {
		to := netip.AddrPortFrom(address, uint16(where.Port))
		if r.guard.rules.Load().isOwn(to) {
			return nil, errors.New("it is this very proxy")
		}
		share, cancel := context.WithTimeout(ctx, max(silence, connectBudget/2/time.Duration(len(addresses))))
		conn, err = r.config.Dial(share, to)
		if cancel(); err == nil {
			return socket.Lean(conn), nil
		}
	}
	return nil, err
}

// dialTCP leaves Go's keep-alives on, so that a NAT does not forget a quiet tunnel.
// Dialer.DialTCP would bind first, which makes all destinations share one range of local ports.
func dialTCP(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}
