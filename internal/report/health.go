package report

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Health is the worst that happened to a host's clients, or in one finding.
type Health string

// The states of health, worst first.
const (
	Failed  Health = "failed"  // a client failed
	Suspect Health = "suspect" // something is wrong, and no client is known to have failed
	Healed  Health = "healed"  // there were faults, and clients were spared every one
	OK      Health = "ok"      // nothing above a note
)

// Healths lists every [Health], the worst first.
func Healths() []Health { return []Health{Failed, Suspect, Healed, OK} }

// Order sorts the worst first.
func (h Health) Order() int { return slices.Index(Healths(), h) }

// Health is the worst that the finding did.
func (f Finding) Health() Health {
	switch {
	case f.Severity == inspect.Error:
		return Failed
	case f.Healed > 0 && f.Healed >= f.Count:
		return Healed
	case f.Severity == inspect.Info:
		return OK
	}
	return Suspect
}

func (h Host) worst() Health {
	if h.unexplained() > 0 {
		return Failed
	}
	worst := OK
	for _, f := range h.Findings {
		if f.Health().Order() < worst.Order() {
			worst = f.Health()
		}
	}
	return worst
}

func (h Host) handshakes() (all, failed int) {
	for result, n := range h.Handshakes {
		all += n
		if result.Failed() {
			failed += n
		}
	}
	return all, failed
}

// unexplained counts the failed handshakes of a host where no finding owns up to a failure.
func (h Host) unexplained() int {
	if slices.ContainsFunc(h.Findings, func(f Finding) bool { return f.Health() == Failed }) {
		return 0
	}
	_, failed := h.handshakes()
	// A server's reset has a finding, so these clients hung up. Beside ones that got through, they were spare connections.
	if h.Handshakes[inspect.ResultOK] > 0 && failed == h.Handshakes[inspect.ResultReset] {
		return 0
	}
	return failed
}

// Gravity orders severities. One from a later release counts as a warning.
func Gravity(s inspect.Severity) int {
	switch s {
	case inspect.Info:
		return 0
	case inspect.Error:
		return 2
	}
	return 1
}

// Assess fills in what follows from the hosts' counts and findings: their health and order, the period and the patterns.
func (r *Report) Assess() {
	for i := range r.Hosts {
		h := &r.Hosts[i]
		h.Health = h.worst()
		slices.SortStableFunc(h.Findings, func(a, b Finding) int { return a.Health().Order() - b.Health().Order() })
		r.Cover(h.Seen)
	}
	slices.SortFunc(r.Hosts, ByName)
	r.Patterns = findPatterns(r.Hosts)
}

// ByHealth returns the hosts with the worst first.
func (r Report) ByHealth() []Host {
	hosts := slices.Clone(r.Hosts)
	slices.SortStableFunc(hosts, func(a, b Host) int { return a.Health.Order() - b.Health.Order() })
	return hosts
}
