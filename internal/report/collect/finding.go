package collect

import (
	"cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

const (
	// addressesPerKind bounds a host's findings of one kind. Faults at further addresses join the last.
	addressesPerKind = 8
	// findingLimit bounds a host's findings, even in a history that names kinds of its own.
	findingLimit = 128
)

func (r *row) addFinding(f *inspect.Finding) {
	one := report.Finding{
		Kind: f.Kind, Severity: f.Severity, Confidence: f.Confidence, Count: 1,
		Summary: f.Summary, Advice: f.Advice, Evidence: f.Evidence,
	}
	if f.Outcome == inspect.Healed {
		one.Healed = 1
	}
	one.Note(f.Time)
	r.file(one, f.Target)
}

// file merges f into the finding of its kind and address, or adds it.
func (r *row) file(f report.Finding, about inspect.Target) {
	if r.shared {
		f.About = about.Host
	}
	last, ofKind := -1, 0
	for i := range r.Findings {
		if known := &r.Findings[i]; known.Kind == f.Kind {
			if known.Evidence.Address == f.Evidence.Address {
				merge(known, f)
				return
			}
			last, ofKind = i, ofKind+1
		}
	}
	if ofKind == addressesPerKind {
		merge(&r.Findings[last], f)
	} else if len(r.Findings) < findingLimit {
		r.Findings = append(r.Findings, f)
	}
}

// merge adds up the counts, and keeps the text of the worse fault: the graver,
// then the confirmed, then the unhealed, and of equals the later.
func merge(f *report.Finding, next report.Finding) {
	was := *f
	if cmp.Or(
		cmp.Compare(report.Gravity(next.Severity), report.Gravity(was.Severity)),
		prefer(next.Confidence == inspect.Confirmed, was.Confidence == inspect.Confirmed),
		prefer(next.Healed < next.Count, was.Healed < was.Count),
		next.Last.Compare(was.Last),
	) >= 0 {
		*f = next
	}
	f.Count, f.Healed = was.Count+next.Count, was.Healed+next.Healed
	f.Cover(was.Seen)
	f.Cover(next.Seen)
	if was.Confidence == inspect.Confirmed || next.Confidence == inspect.Confirmed {
		f.Confidence = inspect.Confirmed
	}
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
