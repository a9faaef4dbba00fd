// Package segment caps the size of a connection's TCP segments, both ways, for a path that drops large packets.
package segment

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
)

// Small makes packets that fit IPv6's least MTU of 1280, and so nearly every tunnel.
const Small = 1200

// A Request asks the dial that gets its context for small segments. Not every dial can oblige.
type Request struct{ granted atomic.Bool }

type contextKey struct{}

// Ask returns a context that carries a new request.
func Ask(ctx context.Context) (context.Context, *Request) {
	r := new(Request)
	return context.WithValue(ctx, contextKey{}, r), r
}

// Granted reports whether a socket has been given small segments.
func (r *Request) Granted() bool { return r.granted.Load() }

// Dialer returns a dialer that honours the request in ctx, if there is one.
func Dialer(ctx context.Context) *net.Dialer {
	r, asked := ctx.Value(contextKey{}).(*Request)
	if !asked {
		return new(net.Dialer)
	}
	// The size must be set before the SYN, which tells the server.
	return &net.Dialer{Control: func(network, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { r.granted.Store(limit(fd, network) == nil) })
	}}
}
