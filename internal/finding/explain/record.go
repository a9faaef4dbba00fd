package explain

import (
	"net/netip"
	"strings"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// public reports whether an address is known to be public.
func public(address string) bool {
	addr, err := netip.ParseAddr(address)
	return err == nil && !dnscheck.Private(addr)
}

// fullName returns the host as it was resolved.
func (s writer) fullName() string { return s.Host + when(s.SearchDomain != "", "."+s.SearchDomain) }

// end returns the name that owns the address records.
func (s writer) end() string {
	if len(s.Chain) == 0 {
		return s.fullName()
	}
	return s.Chain[len(s.Chain)-1]
}

func (s writer) throughPrivateZone() bool {
	_, ok := cloud.ParsePrivate(s.end())
	return ok
}

// providersRecord reports whether the address record seems to be a cloud provider's, which the user cannot change.
func (s writer) providersRecord() bool {
	return s.expected() != "" && public(s.Address) && !s.throughPrivateZone()
}

// record names the address record that the host leads to.
func (s writer) record() string {
	kind := "A"
	if strings.Contains(s.Address, ":") {
		kind = "AAAA"
	}
	if private, ok := cloud.ParsePrivate(s.end()); ok {
		return "the " + kind + " record " + quote(s.name(private.Record)) + " in the zone " + s.name(private.Zone)
	}
	return "the " + kind + " record of " + s.name(s.end())
}
