//go:build !linux

package relay

import "net"

// There is no event loop on this system: every tunnel takes a copier.
type loop struct{}

func newLoop() *loop { return nil }

func (*loop) adopt(_, _ net.Conn, _ Tap) bool { return false }

func (*loop) undelivered() int { return 0 }

func (*loop) abortIf(func(Tap) bool) {}

func (*loop) release() []Pair { return nil }

func (*loop) close() {}
