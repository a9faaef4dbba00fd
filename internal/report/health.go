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

// worse returns the worse of h and other. The empty Health is better than any.
func (h Health) worse(other Health) Health {
	if h == "" || other.Order() < h.Order() {
		return other
	}
	return h
}

// Word is how a reader is told the health. JSON and metrics say "suspect" for "warning".
func (h Health) Word() string {
	if h == Suspect {
		return "warning"
	}
	return string(h)
}

// Order sorts the worst first.
func (h Health) Order() int { return slices.Index([]Health{Failed, Suspect, Healed, OK}, h) }

// Health is the worst that the finding did.
func (f Finding) Health() Health { return f.faults().Health() }

// Rerun reports whether the fault failed a command that then passed when it was run again.
func (f Finding) Rerun() bool {
	return f.Health() == Healed && f.Evidence.Remedy == inspect.RemedyRerun
}

// isGateway tells the far end of a protected link from the hosts that clients asked for.
func (h Host) isGateway() bool {
	return len(h.Handshakes) == 0 && h.Plain == 0 && slices.ContainsFunc(h.Findings, func(f Finding) bool { return f.Kind == inspect.DamagedPackets })
}

func (h Host) worst() Health {
	if h.unexplained() > 0 {
		return Failed
	}
	worst := OK
	for _, f := range h.Findings {
		worst = worst.worse(f.Health())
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

// unexplained counts the failed handshakes of a host where no finding accounts for a failure.
func (h Host) unexplained() int {
	if slices.ContainsFunc(h.Findings, func(f Finding) bool {
		return f.Health() == Failed || f.Rerun() || f.Health() == Suspect && f.Kind == inspect.HandshakeFailed
	}) {
		return 0
	}
	_, failed := h.handshakes()
	// A server's reset has a finding, so these clients hung up. Beside ones that got through, they were spare connections.
	if h.Handshakes[inspect.ResultOK] > 0 && failed == h.Handshakes[inspect.ResultReset] {
		return 0
	}
	return max(0, failed-h.Outlived)
}

// gravity orders severities. One from a later release counts as a warning.
func gravity(s inspect.Severity) int {
	switch s {
	case inspect.Info:
		return 0
	case inspect.Error:
		return 2
	}
	return 1
}

// assess fills in what follows from the hosts' counts and findings: their health
// and order, the period, the groups of runs and the patterns.
func (r *Report) assess() {
	courses, agents := courses(r.Runs), r.Runs
	if slices.ContainsFunc(r.Runs, func(run Run) bool { return run.ExitCode != nil }) {
		agents = slices.DeleteFunc(slices.Clone(r.Runs), Run.direct)
		r.Direct = groupRuns(slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return !run.direct() || len(run.Faults)+run.Dropped == 0 }), agentOf)
	}
	if len(r.Runs) > 1 {
		r.ByAgent, r.ByLabel, r.ByFault = groupRuns(agents, agentOf), groupRuns(agents, Run.LabelList), spreadsOf(agents, courses)
	} else if len(r.Runs) == 1 {
		r.Runs[0].Visits = nil
	}
	r.Patterns = agentPatterns(r.ByFault)
	for i := range r.Hosts {
		h := &r.Hosts[i]
		if h.Health = h.worst(); h.Health == Failed {
			h.Recovered = recoveredSince(courses[h.Target])
		}
		slices.SortStableFunc(h.Findings, func(a, b Finding) int { return a.Health().Order() - b.Health().Order() })
		r.cover(h.Seen)
	}
	slices.SortFunc(r.Hosts, byName)
	where := "the agent"
	if len(r.ByAgent)+len(r.Direct) <= 1 {
		where = "this machine"
		r.forgetAgents()
	}
	r.Patterns = append(r.Patterns, hostPatterns(r.Hosts, where)...)
}

// forgetAgents keeps each finding from naming the only agent that there is.
func (r *Report) forgetAgents() {
	for _, h := range r.Hosts {
		for i := range h.Findings {
			h.Findings[i].Agents = nil
		}
	}
}

// ByHealth returns the hosts with the worst first.
func (r Report) ByHealth() []Host {
	hosts := slices.Clone(r.Hosts)
	slices.SortStableFunc(hosts, func(a, b Host) int { return a.Health.Order() - b.Health.Order() })
	return hosts
}
