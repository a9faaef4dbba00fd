package dial

import (
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
)

// awsMetadata is the one cloud metadata address that is not link-local.
var awsMetadata = netip.MustParseAddr("fd00:ec2::254")

// A Guard knows which addresses clients must not reach through the proxy.
type Guard struct{ rules atomic.Pointer[guardRules] }

type guardRules struct {
	own []netip.AddrPort
	// local holds this machine's addresses, if a listener is on all of them.
	local []netip.Addr
	// exposed says that clients may be on other machines.
	exposed bool
}

// NewGuard returns a guard of the listeners in own.
func NewGuard(own []netip.AddrPort) *Guard {
	g := new(Guard)
	g.rules.Store(new(guardRules))
	for _, listener := range own {
		g.add(listener, false)
	}
	return g
}

// ListenOn adds a listener of the proxy itself.
func (g *Guard) ListenOn(addr net.Addr) {
	switch addr := addr.(type) {
	case *net.TCPAddr:
		g.add(addr.AddrPort(), !addr.IP.IsLoopback())
	case *net.UDPAddr: // No tunnel can lead to a gateway's port, so only its clients matter.
		g.add(netip.AddrPort{}, !addr.IP.IsLoopback())
	}
}

func (g *Guard) add(listener netip.AddrPort, exposed bool) {
	listener = netip.AddrPortFrom(plainAddr(listener.Addr()), listener.Port())
	for {
		old := g.rules.Load()
		next := &guardRules{own: append(slices.Clip(old.own), listener), local: old.local, exposed: old.exposed || exposed}
		if listener.Addr().IsUnspecified() {
			next.local = localAddresses()
		}
		if g.rules.CompareAndSwap(old, next) {
			return
		}
	}
}

func localAddresses() (addresses []netip.Addr) {
	found, _ := net.InterfaceAddrs() // Without them, loopback is still refused.
	for _, addr := range found {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			addresses = append(addresses, plainAddr(prefix.Addr()))
		}
	}
	return addresses
}

func plainAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// Objection says why a client may not reach to, or returns "".
func (g *Guard) Objection(to netip.AddrPort) string { return g.rules.Load().objection(to) }

func (r *guardRules) objection(to netip.AddrPort) string {
	addr := plainAddr(to.Addr())
	switch {
	case r.isOwn(to):
		return "that is one of tlsmedic's own listeners"
	case r.exposed && (addr.IsLoopback() || addr.IsUnspecified() || addr.IsLinkLocalUnicast() || addr == awsMetadata):
		return "a proxy that listens off loopback does not reach loopback or link-local addresses"
	}
	return ""
}

// isOwn counts 0.0.0.0 and :: as this machine, since that is where dialling them leads.
func (r *guardRules) isOwn(to netip.AddrPort) bool {
	addr := plainAddr(to.Addr())
	return slices.ContainsFunc(r.own, func(own netip.AddrPort) bool {
		everywhere := own.Addr().IsUnspecified() && (addr.IsLoopback() || slices.Contains(r.local, addr))
		return own.Port() == to.Port() && (own.Addr() == addr || addr.IsUnspecified() || everywhere)
	})
}
