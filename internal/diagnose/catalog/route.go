package catalog

import (
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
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
	return fit(finding{Finding: inspect.Finding{Target: inspect.Target{Host: host}}, Evidence: e}, routeLimit, route)
}

func route(f finding) string {
	steps := slices.Clone(f.Chain)
	if len(steps) == 0 {
		steps = []string{fullName(f)}
	}
	if len(steps) > hopLimit {
		steps = slices.Replace(steps, 1, len(steps)-hopLimit+2, "…")
	}
	if f.Address != "" && f.Address != f.Host {
		steps = append(steps, f.Address)
	} else if f.Cause == inspect.CauseNoSuchName || f.Cause == inspect.CauseNoAddress {
		steps = append(steps, "no address")
	}
	for i, step := range steps {
		steps[i] = f.name(step)
	}
	line := strings.Join(steps, " → ")
	if source := sourceOf(f); source != "" {
		line += " (" + source + ")"
	}
	return line + f.fill("[, also the address of {neighbour}]")
}

// sourceOf says who gave the answer, and for how long.
func sourceOf(f finding) string {
	var who string
	switch {
	case f.Source == inspect.SourceHostsFile:
		return f.value("hosts line")
	case f.Resolver != "":
		who = either(f.Source == inspect.SourceReference, "reference ", "") + "resolver {resolver address}"
	case f.Source == inspect.SourceSystem:
		who = "system resolver"
	}
	return words.Join(", ", f.fill(who), f.fill("[search domain {search domain}]"), either(f.TTL > 0, "TTL "+number(f.TTL)+" s", ""))
}
