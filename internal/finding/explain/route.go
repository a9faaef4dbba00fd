package explain

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// routeLimit bounds the line, whatever the names.
	routeLimit = 600
	// hopLimit shows the whole of any usual chain. A longer one loses its middle.
	hopLimit = 4
)

// Route returns one line that says how DNS led from host to the evidence's
// address. It is empty if the evidence says nothing of DNS.
func Route(host string, e inspect.Evidence) string {
	if (e.Source == "" || e.Source == inspect.SourceLiteral) && e.Resolver == "" && len(e.Chain) == 0 && e.Neighbour == "" {
		return ""
	}
	return fit(inspect.Finding{Target: inspect.Target{Host: host}, Evidence: e}, routeLimit, writer.route)
}

func (s writer) route() string {
	steps := slices.Clone(s.Chain)
	if len(steps) == 0 {
		steps = []string{s.fullName()}
	}
	if len(steps) > hopLimit {
		steps = slices.Replace(steps, 1, len(steps)-hopLimit+2, "…")
	}
	if s.Address != "" && s.Address != s.Host {
		steps = append(steps, s.Address)
	} else if s.Cause == inspect.CauseNoSuchName || s.Cause == inspect.CauseNoAddress {
		steps = append(steps, "no address")
	}
	for i, step := range steps {
		steps[i] = s.name(step)
	}
	origin := s.origin()
	return strings.Join(steps, " → ") + when(origin != "", " ("+origin+")") +
		when(s.Neighbour != "", ", also the address of "+s.name(s.Neighbour))
}

// origin says who gave the answer, and for how long.
func (s writer) origin() string {
	var facts []string
	switch {
	case s.Source == inspect.SourceHostsFile:
		return s.hostsLine()
	case s.Resolver != "":
		facts = append(facts, when(s.Source == inspect.SourceReference, "reference ")+"resolver "+s.name(s.Resolver))
	case s.Source == inspect.SourceSystem:
		facts = append(facts, "system resolver")
	}
	if s.SearchDomain != "" {
		facts = append(facts, "search domain "+s.name(s.SearchDomain))
	}
	if s.TTL > 0 {
		facts = append(facts, "TTL "+strconv.Itoa(s.TTL)+" s")
	}
	return strings.Join(facts, ", ")
}

// thisMachine reports whether localhost led where it should, so that the hosts file is not at fault.
func (s writer) thisMachine() bool {
	address, err := netip.ParseAddr(s.Address)
	return s.Host == "localhost" && err == nil && address.IsLoopback()
}

func (s writer) hostsLine() string {
	return when(s.HostsLine > 0, "line "+strconv.Itoa(s.HostsLine)+" of ") + s.name(cmp.Or(s.HostsFile, "the hosts file"))
}
