package catalog

import (
	"cmp"
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// conditions may head a section of a row's text.
var conditions = map[string]func(finding) bool{
	"accepted":          accepted,
	"healed":            healed,
	"spared":            spared,
	"probable":          probable,
	"tunnelled":         tunnelled,
	"at gateway":        atGateway,
	"gateway's machine": func(f finding) bool { return atGateway(f) && f.Kind != inspect.BadRecordMAC },
	"link would help":   func(f finding) bool { return f.Kind == inspect.BadRecordMAC && f.Gateway == "" },
	"aliased":           func(f finding) bool { return len(f.Chain) > 0 },
	"second opinion":    func(f finding) bool { return len(f.SecondOpinion) > 0 },
	"had address":       func(f finding) bool { return f.Kind != inspect.DNSFailure && f.Kind != inspect.PrivateLink },
	"aws":               func(f finding) bool { return expected(f) == cloud.AWSS3 },
	"upload":            func(f finding) bool { return f.Direction == inspect.Upload },
	"http":              func(f finding) bool { return f.Status != 0 },
}

// accepted reports whether the client carried on, whatever tlsmedic thought.
func accepted(f finding) bool { return f.Severity == inspect.Info }
func healed(f finding) bool   { return f.Outcome == inspect.Healed }
func probable(f finding) bool { return f.Confidence == inspect.Probable }

// spared reports whether the client never met the fault.
func spared(f finding) bool { return healed(f) && f.Remedy != inspect.RemedyRerun }

// tunnelled reports whether the fault struck where tlsmedic could not see the request.
func tunnelled(f finding) bool {
	return f.Obstacle == inspect.ObstacleTunnel || causeIn(inspect.CauseTwoAlerts, inspect.CauseCommandSaid, inspect.CauseDropped)(f)
}

// atGateway reports whether it was the far end of a protected link that saw the fault.
func atGateway(f finding) bool { return f.Gateway != "" && f.Address != "" }

func causeIn(causes ...inspect.Cause) func(finding) bool {
	return func(f finding) bool { return slices.Contains(causes, f.Cause) }
}

func alertIn(alerts ...tls.AlertError) func(finding) bool {
	return func(f finding) bool { return slices.Contains(alerts, f.Alert) }
}

// has reports whether the evidence holds a value.
func has(value string) func(finding) bool {
	return func(f finding) bool { return values[value](f) != "" }
}

func fromFlag(f finding) bool      { return f.Source == inspect.SourceDNS }
func noAddress(f finding) bool     { return f.Address == "" }
func fromHostsFile(f finding) bool { return f.Source == inspect.SourceHostsFile && !thisMachine(f) }
func takesOnlyRSA(f finding) bool  { return strings.HasPrefix(f.Observed, "TLS_RSA_") } // It is a cipher suite's registered name.

// thisMachine reports whether localhost led where it should, so that the hosts file is not at fault.
func thisMachine(f finding) bool {
	address, err := netip.ParseAddr(f.Address)
	return f.Host == "localhost" && err == nil && address.IsLoopback()
}

func isIPv6(address string) bool { return strings.Contains(address, ":") }

// isPublic reports whether an address is known to be.
func isPublic(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && !dnscheck.Private(parsed)
}

func clockOf(f finding) time.Time { return cmp.Or(f.Clock, f.Time) }

func expected(f finding) cloud.Service {
	return cmp.Or(cloud.Service(f.ExpectedService), cloud.OfHost(f.Host))
}

func served(f finding) cloud.Service { return cloud.Service(f.ServedService) }

// fullName returns the host as it was resolved.
func fullName(f finding) string { return strings.TrimSuffix(f.Host+"."+f.SearchDomain, ".") }

// chainEnd returns the name that owns the address records.
func chainEnd(f finding) string {
	if len(f.Chain) == 0 {
		return fullName(f)
	}
	return f.Chain[len(f.Chain)-1]
}

func inPrivateZone(f finding) bool {
	_, ok := cloud.ParsePrivate(chainEnd(f))
	return ok
}

// providersRecord reports whether the address record seems to be a cloud provider's, which the user cannot change.
func providersRecord(f finding) bool {
	return expected(f) != "" && isPublic(f.Address) && !inPrivateZone(f)
}

// wrongTurn returns the first hop that belongs to another service than the host's, and the name whose CNAME leads to it.
func wrongTurn(f finding) (from, to string) {
	from = fullName(f)
	for _, hop := range f.Chain {
		if !expected(f).MayLeadTo(cloud.OfHost(hop)) {
			return from, hop
		}
		from = hop
	}
	return f.Host, chainEnd(f)
}

// privateName returns the first private-link name on the host's way.
func privateName(f finding) cloud.PrivateName {
	for _, name := range slices.Concat(f.Chain, []string{f.Host}) {
		if private, ok := cloud.ParsePrivate(name); ok {
			return private
		}
	}
	record, domain, _ := strings.Cut(f.Host, ".")
	return cloud.PrivateName{Record: record, Zone: "privatelink." + domain}
}

// publicName returns the name that belongs in the URL, if the host is a private-link name that does not.
func publicName(f finding) string {
	if private, ok := cloud.ParsePrivate(f.Host); ok && !private.InURL {
		return private.Public()
	}
	return ""
}
