package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// manyHosts is where a coincidence ends: two hosts often share one CDN or one owner.
const manyHosts = 3

// A Pattern is a fault on so many hosts that its cause is probably at this end, or one that only some agents met.
type Pattern struct {
	Kind     inspect.Kind     `json:"kind"`
	Severity inspect.Severity `json:"severity"`
	Hosts    int              `json:"hosts,omitempty"`
	// Agents is set, in place of Hosts, for a fault that only some agents met.
	Agents  []string `json:"agents,omitempty"`
	Summary string   `json:"summary"`
}

// A rule finds at most one pattern.
type rule struct {
	kind inspect.Kind
	// group says whether a finding counts, and with which others. Nil means that all count together.
	group func(*inspect.Evidence) (key string, ok bool)
	// say is told where the connections were made: "this machine" or "the agent".
	say func(hosts int, where string, e *inspect.Evidence) string
}

var rules = []rule{
	{kind: inspect.BadRecordMAC, say: func(hosts int, where string, _ *inspect.Evidence) string {
		return fmt.Sprintf("Records were corrupted on %d hosts, which points at %s's link: its network card, driver, VPN or gateway.", hosts, where)
	}},
	{kind: inspect.UntrustedCertificate, group: byIssuer, say: func(hosts int, _ string, e *inspect.Evidence) string {
		return fmt.Sprintf("%d hosts have the same unknown issuer, %s, which points at TLS inspection by %s.",
			hosts, e.Issuer, cmp.Or(e.Inspector, "a firewall or proxy, unless that is your own CA"))
	}},
	{kind: inspect.ExpiredCertificate, say: func(hosts int, where string, e *inspect.Evidence) string {
		text := fmt.Sprintf("Certificates are outside their dates on %d hosts, which points at %s's clock", hosts, where)
		if !e.Clock.IsZero() {
			text += ": it read " + words.Stamp(e.Clock)
		}
		return text + "."
	}},
	{kind: inspect.LargeHelloDropped, say: func(hosts int, where string, e *inspect.Evidence) string {
		if e.Reason == inspect.ReasonPathMTU {
			return fmt.Sprintf("Large packets were dropped on the way to %d hosts, which points at the MTU of %s's link or VPN.", hosts, where)
		}
		return fmt.Sprintf("Large hellos were dropped on the way to %d hosts, which points at a firewall near %s.", hosts, where)
	}},
	{kind: inspect.DNSFailure, group: byDeadResolver, say: func(hosts int, where string, e *inspect.Evidence) string {
		return fmt.Sprintf("Look-ups of %d hosts got no answer, which points at %s and not at the names.",
			hosts, cmp.Or(e.Resolver, where+"'s resolver"))
	}},
	{kind: inspect.ConnectionLost, group: onTheWay, say: func(hosts int, where string, _ *inspect.Evidence) string {
		return fmt.Sprintf("Transfers broke off with %d hosts, which points at %s's network and not at the servers.", hosts, where)
	}},
	{kind: inspect.HandshakeFailed, group: byCause, say: func(hosts int, where string, e *inspect.Evidence) string {
		shared := map[string]string{"client": "the client", "machine": where, "path": where + "'s network", "dns": where + "'s resolver"}
		return fmt.Sprintf("Connections to %d hosts failed in the same way, which points at %s.",
			hosts, cmp.Or(shared[e.Place()], "something that they share: the client, "+where+" or its network"))
	}},
	{kind: inspect.WrongCertificate, group: byAddress, say: func(hosts int, _ string, e *inspect.Evidence) string {
		return fmt.Sprintf("%d hosts led to %s, which has a certificate for none of them. That points at one DNS rule, or at a gateway that answers for all.", hosts, e.Address)
	}},
}

func byIssuer(e *inspect.Evidence) (string, bool) {
	return e.Issuer, e.Issuer != "" && !e.SelfSigned && e.Reason != inspect.ReasonNoRoots
}

// byCause leaves out what an experiment traced to each server.
func byCause(e *inspect.Evidence) (string, bool) {
	return string(e.Cause), e.Cause != "" && e.Place() != "server" && e.Place() != "certificate"
}

// onTheWay leaves out what servers do themselves, as old ones end with no close_notify.
func onTheWay(e *inspect.Evidence) (string, bool) {
	return "", !slices.Contains([]inspect.Cause{inspect.CauseUnterminated, inspect.CauseGoAway, inspect.CauseStreamReset}, e.Cause)
}

func byAddress(e *inspect.Evidence) (string, bool) { return e.Address, e.Address != "" }

func byDeadResolver(e *inspect.Evidence) (string, bool) {
	return e.Resolver, e.Cause == inspect.CauseResolverSilent
}

func hostPatterns(hosts []Host, where string) (patterns []Pattern) {
	for _, r := range rules {
		g := r.largestGroup(hosts)
		if len(g.hosts) >= manyHosts {
			patterns = append(patterns, Pattern{
				Kind: r.kind, Severity: g.worst.Severity, Hosts: len(g.hosts), Summary: r.say(len(g.hosts), where, &g.worst.Evidence),
			})
		}
	}
	return patterns
}

// A hostGroup is the findings that a rule counts together. Ports of one host count once.
type hostGroup struct {
	hosts map[string]bool
	worst *Finding
}

func (r rule) largestGroup(hosts []Host) (largest hostGroup) {
	groups := map[string]*hostGroup{}
	for _, h := range hosts {
		for i := range h.Findings {
			f := &h.Findings[i]
			key, ok := "", f.Kind == r.kind
			if ok && r.group != nil {
				key, ok = r.group(&f.Evidence)
			}
			if !ok {
				continue
			}
			if groups[key] == nil {
				groups[key] = &hostGroup{hosts: map[string]bool{}, worst: f}
			}
			g := groups[key]
			g.hosts[cmp.Or(f.About, h.Host)] = true
			if gravity(f.Severity) > gravity(g.worst.Severity) {
				g.worst = f
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		if len(groups[key].hosts) > len(largest.hosts) {
			largest = *groups[key]
		}
	}
	return largest
}
