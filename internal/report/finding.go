package report

import (
	"cmp"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
)

const (
	// findingsPerKind bounds a host's findings of one kind. Those with further addresses or causes join the last.
	findingsPerKind = 8
	// findingLimit bounds a host's findings, even in a history that names kinds of its own.
	findingLimit = 128
)

func findingOf(f *inspect.Finding) Finding {
	one := Finding{
		Kind: f.Kind, Severity: f.Severity, Confidence: f.Confidence,
		Count: f.Occurrences(), Healed: faultsOf(f).Healed,
		Summary: f.Summary, Advice: f.Advice, Command: f.Command, Evidence: f.Evidence,
	}
	one.Note(f.Time)
	return one
}

// file merges f, which is about host, into the finding that has the same key, or adds it.
func (r *row) file(f Finding, host string) {
	if r.shared {
		f.About = host
	}
	var match *Finding
	ofKind := 0
	for i := range r.Findings {
		known := &r.Findings[i]
		if known.Kind != f.Kind {
			continue
		}
		ofKind++
		if known.Key().fits(f.Key()) || ofKind == findingsPerKind {
			match = known
			break
		}
	}
	switch {
	case match != nil:
		match.merge(f)
		match.recount(r.Target)
	case len(r.Findings) < findingLimit:
		r.Findings = append(r.Findings, f)
	}
}

// recount rewords a finding whose sentence holds its own count.
func (f *Finding) recount(target inspect.Target) {
	if f.Evidence.Packets == 0 {
		return
	}
	f.Evidence.Packets = f.Count
	f.Summary = judge.Alone(inspect.Fault{Target: target, Kind: f.Kind, Fate: inspect.Spared, Evidence: f.Evidence}).Summary
}

// merge adds up the counts, and keeps the text of the worse fault: the graver,
// then the diagnosed, the confirmed, the unhealed, the one that took a rerun, and of equals the later.
func (f *Finding) merge(next Finding) {
	was := *f
	if cmp.Or(
		cmp.Compare(gravity(next.Severity), gravity(was.Severity)),
		prefer(next.Evidence.Reason != "", was.Evidence.Reason != ""),
		prefer(next.Confidence == inspect.Confirmed, was.Confidence == inspect.Confirmed),
		prefer(next.Healed < next.Count, was.Healed < was.Count),
		prefer(next.Rerun(), was.Rerun()),
		next.Last.Compare(was.Last),
	) >= 0 {
		*f = next
	}
	f.Count, f.Healed = was.Count+next.Count, was.Healed+next.Healed
	f.Agents = union(was.Agents, next.Agents)
	f.cover(was.Seen)
	f.cover(next.Seen)
	if was.Confidence == inspect.Confirmed || next.Confidence == inspect.Confirmed {
		f.Confidence = inspect.Confirmed
	}
}

// union returns a sorted, bounded set. It writes to neither list, since reports share them.
func union(a, b []string) []string {
	if !slices.ContainsFunc(b, func(name string) bool { _, known := slices.BinarySearch(a, name); return !known }) {
		return a
	}
	all := sortedSet(slices.Concat(a, b))
	return all[:min(len(all), defaultMaxRuns)]
}

// prefer compares booleans, with true the greater.
func prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
