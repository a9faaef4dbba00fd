package experiment

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// bridges holds how the interfaces of container and virtual machine networks are named.
var bridges = []string{"docker", "br-", "podman", "cni", "virbr", "lxcbr", "lxdbr", "vboxnet", "vmnet", "vEthernet (WSL", "vEthernet (nat", "vEthernet (Default"}

// A way is how packets leave for an address.
type way struct {
	// device is the interface's name. It is empty if there is no route.
	device string
	// subnet is the interface's own.
	subnet netip.Prefix
}

// Unreachable says what this machine's routes have to do with an address that took no connection. It sends nothing.
func Unreachable(address netip.Addr) inspect.Diagnosis {
	// Addresses for documentation (RFC 5737 and RFC 3849) have no route but the default one.
	outside := netip.MustParseAddr("198.51.100.1")
	if address.Is6() {
		outside = netip.MustParseAddr("2001:db8::1")
	}
	toAddress, known := wayTo(address)
	if !known {
		return inspect.Diagnosis{}
	}
	toOutside, _ := wayTo(outside)
	return judgeRoute(address, toAddress, toOutside)
}

// Interface names the one by which packets leave for an address. It is empty for loopback, and if there is no route.
func Interface(address netip.Addr) string {
	if !address.IsValid() || address.IsLoopback() {
		return ""
	}
	w, _ := wayTo(address)
	return sanitize.Text(w.device)
}

func judgeRoute(address netip.Addr, toAddress, toOutside way) inspect.Diagnosis {
	onLink := toAddress.subnet.Contains(address)
	bridge := slices.ContainsFunc(bridges, func(prefix string) bool { return strings.HasPrefix(toAddress.device, prefix) })
	switch {
	case toAddress.device == "":
		return inspect.Diagnosis{Reason: inspect.ReasonNoRoute}
	case onLink && bridge:
		return inspect.Diagnosis{Reason: inspect.ReasonSubnetOverlap, Observed: toAddress.subnet.Masked().String() + " on " + sanitize.Text(toAddress.device)}
	case !onLink && address.IsPrivate() && toAddress.device == toOutside.device:
		return inspect.Diagnosis{Reason: inspect.ReasonOffNetwork, Observed: sanitize.Text(toAddress.device)}
	}
	return inspect.Diagnosis{}
}

// wayTo asks the kernel by connecting a UDP socket, which picks a route and sends no packet.
func wayTo(address netip.Addr) (w way, known bool) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 443)))
	if err != nil {
		cause := inspect.Classify(err).Cause
		return way{}, cause == inspect.CauseUnreachable || cause == inspect.CauseNoLocalAddress
	}
	defer conn.Close()
	local := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap().WithZone("")
	devices, _ := net.Interfaces()
	for _, device := range devices {
		subnets, _ := device.Addrs()
		for _, text := range subnets {
			if subnet, err := netip.ParsePrefix(text.String()); err == nil && subnet.Addr() == local {
				return way{device.Name, subnet}, true
			}
		}
	}
	return way{}, false
}
