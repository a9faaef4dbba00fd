package probe

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// narrowLife outlasts a build. Small segments cost a few percent of speed, and a black hole a timeout.
const narrowLife = time.Hour

// A hop is the far end of the proxy's own TCP connection: an address, or a parent proxy.
type hop struct {
	address netip.Addr
	parent  string
}

func hopOf(path dial.Path, address netip.Addr) hop {
	if path.Parent != nil {
		return hop{parent: path.Parent.Host}
	}
	return hop{address: address}
}

// Dial connects to an address, with small segments if the way there is known to drop large packets.
func (p *Prober) Dial(ctx context.Context, path dial.Path, address netip.Addr) (dial.Conn, error) {
	if p.Narrow(path, address) {
		ctx, _ = socket.AskSmallSegments(ctx)
	}
	return p.config.Dialer.Dial(ctx, path, address)
}

// DialSmall connects with small segments, or fails with [errors.ErrUnsupported].
func (p *Prober) DialSmall(ctx context.Context, path dial.Path, address netip.Addr) (dial.Conn, error) {
	ctx, request := socket.AskSmallSegments(ctx)
	conn, err := p.config.Dialer.Dial(ctx, path, address)
	if err == nil && !request.Granted() {
		conn.Close()
		return dial.Conn{}, errors.ErrUnsupported
	}
	return conn, err
}

// SetNarrow notes that the way to an address drops large packets.
func (p *Prober) SetNarrow(path dial.Path, address netip.Addr) {
	p.narrow.Put(hopOf(path, address), struct{}{}, narrowLife)
}

// Narrow reports what SetNarrow noted of late.
func (p *Prober) Narrow(path dial.Path, address netip.Addr) bool {
	_, ok := p.narrow.Get(hopOf(path, address))
	return ok
}
