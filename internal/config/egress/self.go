package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// Self returns the [Settings.IsSelf] of a proxy that listens on listener. It
// looks a name up only if the port is the listener's.
func Self(listener netip.AddrPort, lookup func(host string) []netip.Addr) func(host, port string) bool {
	return func(host, port string) bool {
		if port != strconv.Itoa(int(listener.Port())) {
			return false
		}
		reachesUs := func(ip netip.Addr) bool {
			return reaches(ip.Unmap().WithZone(""), listener.Addr().Unmap().WithZone(""))
		}
		if ip, err := netip.ParseAddr(host); err == nil {
			return reachesUs(ip)
		}
		if isLocalhost(host) {
			return reachesUs(netip.IPv6Loopback())
		}
		return slices.ContainsFunc(lookup(host), reachesUs)
	}
}

func reaches(ip, listener netip.Addr) bool {
	if listener.IsUnspecified() {
		return ip.IsLoopback() || ip.IsUnspecified() || onInterface(ip)
	}
	return ip == listener || meansLocalhost(ip) && meansLocalhost(listener)
}

// meansLocalhost leaves out the rest of 127.0.0.0/8, where another proxy may have the same port.
func meansLocalhost(ip netip.Addr) bool {
	return ip.IsUnspecified() || ip == netip.IPv6Loopback() || ip == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func onInterface(ip netip.Addr) bool {
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}
