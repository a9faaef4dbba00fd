package dnscheck

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// slowLookup is more than a live server needs, and a good part of a client's timeout.
const slowLookup = 2 * time.Second

// blockPages are where DNS filters send the names that they block.
var blockPages = []struct {
	addresses netip.Prefix
	filter    string
}{
	{netip.MustParsePrefix("146.112.61.104/29"), "Cisco Umbrella's block page"},
	{netip.MustParsePrefix("208.91.112.55/32"), "FortiGuard's block page"},
}

// Filtered reports, for an address that failed a client, whether it looks like a filter's answer in place of the real one.
func Filtered(from inspect.Provenance, address netip.Addr) inspect.Diagnosis {
	filtered := inspect.Diagnosis{Reason: inspect.ReasonDNSFilter}
	if address.IsUnspecified() && from.Source != inspect.SourceLiteral {
		return filtered
	}
	for _, page := range blockPages {
		if page.addresses.Contains(address) {
			filtered.Observed = page.filter
			return filtered
		}
	}
	if i := slices.IndexFunc(from.Chain, func(hop string) bool { return strings.HasPrefix(hop, "sinkhole.") }); i >= 0 {
		filtered.Observed = from.Chain[i]
		return filtered
	}
	return inspect.Diagnosis{}
}

// saysFiltered reports whether a reply owns up to a policy, with an extended error (RFC 8914).
func saysFiltered(reply *dns.Msg) bool {
	edns := reply.IsEdns0()
	return edns != nil && slices.ContainsFunc(edns.Option, func(option dns.EDNS0) bool {
		extended, ok := option.(*dns.EDNS0_EDE)
		return ok && extended.InfoCode >= dns.ExtendedErrorCodeBlocked && extended.InfoCode <= dns.ExtendedErrorCodeFiltered
	})
}

// experiment changes one thing about a look-up that failed: it switches validation off, or asks the system's other servers.
func (r *Resolver) experiment(ctx context.Context, failed Answer, servers, suffixes []string) inspect.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, r.pace.trace)
	defer cancel()
	works := func(c client) bool { return c.search(ctx, failed.Name(), suffixes).Failure == "" }
	if failed.rcode == dns.RcodeServerFailure &&
		works(client{server: failed.Resolver, pace: r.pace, unchecked: true}) && !works(client{server: failed.Resolver, pace: r.pace}) {
		return inspect.Diagnosis{Reason: inspect.ReasonDNSSEC}
	}
	// The system stops at the first denial, so a public server further down has not heard the name, and must not.
	for _, server := range servers[slices.Index(servers, failed.Resolver)+1:] {
		if failed.denied() && !publicServer(server) && works(client{server: server, pace: r.pace}) {
			return inspect.Diagnosis{Reason: inspect.ReasonResolversDisagree, Observed: server}
		}
	}
	return inspect.Diagnosis{}
}

// Recall returns the last answer for host, however old, with its trace. It makes no new look-up.
func (r *Resolver) Recall(ctx context.Context, host string) Answer {
	if host == "" {
		return Answer{}
	}
	if answer, ok := r.withoutQuery(host, false); ok {
		return answer
	}
	answer := r.answers.last(host)
	if answer.Host == "" {
		answer = r.answers.last(host + ".")
	}
	return r.Trace(ctx, answer)
}
