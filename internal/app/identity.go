package app

import (
	"crypto/rand"
	"net"
	"net/netip"
	"os"

	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// identify says who and where this process is.
func identify(labels config.Labels) report.Run {
	machine, _ := os.Hostname() // A report can do without it.
	run := report.Run{ID: rand.Text(), Machine: sanitize.Text(machine), Source: firstAddress(), Labels: labels}
	run.Build, run.Agent = render.IdentifyBuild(os.Getenv)
	return run
}

// firstAddress returns the address of the first interface that leads off this machine, or "".
func firstAddress() string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return ""
}

// SourceToward returns the address that this machine's connections to peer come from, or "".
// On a machine with several networks, that tells which one was in use.
func SourceToward(peer string) string {
	ip, err := netip.ParseAddr(peer)
	if err != nil {
		return ""
	}
	// Connecting a UDP socket chooses a route, and sends nothing.
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, 443)))
	if err != nil {
		return ""
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP.String()
}
