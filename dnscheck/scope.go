package dnscheck

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// syntheticRanges are not on the internet, though package netip does not call them private.
var syntheticRanges = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT, and many zero-trust clients
	netip.MustParsePrefix("6.6.0.0/16"),    // Microsoft's Global Secure Access client
	netip.MustParsePrefix("198.18.0.0/15"), // reserved for benchmarks, and handed out by VPN clients
	netip.MustParsePrefix("240.0.0.0/4"),   // reserved, and handed out by service meshes
	netip.MustParsePrefix("fec0::/10"),     // site-local
}

// Private reports whether addr has a meaning only inside some network: RFC 1918,
// unique local, loopback, link-local, carrier-grade NAT, or a range that
// zero-trust clients hand out. The zero address counts as private.
func Private(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		slices.ContainsFunc(syntheticRanges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// MayMove reports whether a connection meant for one address may go to another.
// Traffic that was to stay in a private network leaves it only with allowPublic.
// A zero from, as for a name with no address, counts as private.
func MayMove(from, to netip.Addr, allowPublic bool) bool {
	return allowPublic || !Private(from) || Private(to)
}

// localDomains are reserved for private networks, or commonly used in them.
var localDomains = []string{
	"local", "localhost", "localdomain", "internal", "intranet", "private", "lan", "home", "corp",
	"svc", "consul", "onion", "arpa", "internal.cloudapp.net", "ts.net",
}

// labDomains are not delegated either, but a lab's reference resolver may well serve them (RFC 2606).
var labDomains = []string{"test", "example"}

// localOnly reports whether host has a meaning only on this network, so that
// asking an outside resolver would disclose it and could not help.
func localOnly(host string, search []string) bool {
	within := func(domain string) bool { return under(host, domain) }
	if cloud.HasPrivateLabel(host) || !strings.Contains(host, ".") ||
		slices.ContainsFunc(localDomains, within) || slices.ContainsFunc(search, within) {
		return true
	}
	// A top-level domain that does not exist, as in the Kubernetes name "api.staging".
	suffix, icann := publicsuffix.PublicSuffix(host)
	return !icann && !strings.Contains(suffix, ".") && !slices.Contains(labDomains, suffix)
}

// under reports whether host is domain, or a name below it.
func under(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, domain)
	return ok && (rest == "" || rest[len(rest)-1] == '.')
}
