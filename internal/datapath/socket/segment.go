package socket

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
)

// This file caps the size of a connection's TCP segments, both ways, for a path that drops large packets.

// SmallSegment makes packets that fit IPv6's least MTU of 1280, and so nearly every tunnel.
const SmallSegment = 1200

// A SegmentRequest asks the dial that gets its context for small segments. Not every dial can oblige.
type SegmentRequest struct{ granted atomic.Bool }

type contextKey struct{}

// AskSmallSegments returns a context that carries a new request.
func AskSmallSegments(ctx context.Context) (context.Context, *SegmentRequest) {
	r := new(SegmentRequest)
	return context.WithValue(ctx, contextKey{}, r), r
}

// Granted reports whether a socket has been given small segments.
func (r *SegmentRequest) Granted() bool { return r.granted.Load() }

// Dialer returns a dialer that honours the request in ctx, if there is one.
func Dialer(ctx context.Context) *net.Dialer {
	r, asked := ctx.Value(contextKey{}).(*SegmentRequest)
	if !asked {
		return new(net.Dialer)
	}
	// The size must be set before the SYN, which tells the server.
	return &net.Dialer{Control: func(network, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { r.granted.Store(limit(fd, network) == nil) })
	}}
}
