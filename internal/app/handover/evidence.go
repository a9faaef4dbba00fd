package handover

import (
	"cmp"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// These bound what is kept of one run. Past them, a handover only has less evidence added to it.
const (
	hiddenLimit    = 64
	diagnosisLimit = 16
	addressLimit   = 64
)

// A parentEvidence is what a parent saw of the connections of a run that has not yet handed its records over.
//
// The run's own records are the ones that count: only it can tell a client from a probe,
// and knows what it healed. But it sees neither DNS nor what the parent spared it.
type parentEvidence struct {
	// hidden are the faults that the run cannot know of. They count as they are.
	hidden []inspect.Finding
	// release counts the hidden faults if no handover comes in time. It is nil while there are none.
	release *time.Timer
	// diagnoses are the parent's view of failures that the run will also report, one for each host and kind.
	diagnoses []inspect.Finding
	addresses map[inspect.Target]string
}

// hiddenFromRun reports whether f is a fault of which a run behind this proxy sees nothing.
func hiddenFromRun(f inspect.Finding) bool {
	return f.Outcome == inspect.Healed ||
		slices.Contains([]inspect.Kind{inspect.DNSServiceMismatch, inspect.DNSStrayRecord, inspect.PrivateLink}, f.Kind)
}

func (p *parentEvidence) noteAddress(target inspect.Target, address string) {
	if address == "" || len(p.addresses) == addressLimit {
		return
	}
	if p.addresses == nil {
		p.addresses = map[inspect.Target]string{}
	}
	p.addresses[target] = address
}

func (p *parentEvidence) noteDiagnosis(f inspect.Finding) {
	if f.Confidence != inspect.Confirmed || f.Severity != inspect.Error || len(p.diagnoses) == diagnosisLimit {
		return
	}
	if !slices.ContainsFunc(p.diagnoses, func(d inspect.Finding) bool { return d.Target == f.Target && d.Kind == f.Kind }) {
		p.diagnoses = append(p.diagnoses, f)
	}
}

// complete adds what only the parent knows to a run's entries.
func (p *parentEvidence) complete(entries []entry) []entry {
	entries = withoutPlainHTTP(entries)
	faulted := map[inspect.Target]bool{}
	for _, e := range entries {
		switch {
		case e.Finding != nil:
			faulted[e.Finding.Target] = true
			p.explain(e.Finding)
		case e.Handshake != nil:
			e.Handshake.Address = cmp.Or(e.Handshake.Address, p.addresses[e.Handshake.Target])
		case e.Transfer != nil:
			e.Transfer.Address = cmp.Or(e.Transfer.Address, p.addresses[e.Transfer.Target])
		}
	}
	for _, f := range p.hidden {
		entries = append(entries, entry{Finding: &f, Count: 1})
	}
	// A transfer that broke while the parent decrypted it may have looked like any other end to the run.
	for _, f := range p.diagnoses {
		if !faulted[f.Target] && (f.Kind == inspect.BadRecordMAC || f.Kind == inspect.ConnectionLost) {
			entries = append(entries, entry{Finding: &f, Count: 1})
		}
	}
	return entries
}

// withoutPlainHTTP drops the entries of the hosts that a run sent only plain requests to.
// Those do not name their run, and the parent, which sees them whole, has counted them.
func withoutPlainHTTP(entries []entry) []entry {
	plain := map[inspect.Target]bool{}
	for _, e := range entries {
		if e.Transfer != nil && e.Transfer.Plain {
			plain[e.Transfer.Target] = true
		}
	}
	for _, e := range entries {
		if e.Handshake != nil {
			delete(plain, e.Handshake.Target)
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		return e.Transfer != nil && plain[e.Transfer.Target] || e.Finding != nil && plain[e.Finding.Target]
	})
}

// explain gives a run's finding the parent's diagnosis of the same fault. What the fault did to the build stays.
func (p *parentEvidence) explain(f *inspect.Finding) {
	rerun := f.Evidence.Remedy == inspect.RemedyRerun
	if d, ok := p.diagnosisOf(*f); ok && (f.Severity == inspect.Error || rerun) {
		f.Kind, f.Confidence, f.Evidence = d.Kind, d.Confidence, d.Evidence
		if rerun {
			f.Evidence.Remedy = inspect.RemedyRerun
		} else {
			f.Outcome = d.Outcome
		}
	}
	f.Evidence.Address = cmp.Or(f.Evidence.Address, p.addresses[f.Target])
}

// diagnosisOf prefers the same kind. Another kind will do only where the run could not tell much, as after a 502.
func (p *parentEvidence) diagnosisOf(f inspect.Finding) (diagnosis inspect.Finding, ok bool) {
	vague := f.Confidence == inspect.Probable || f.Evidence.Cause == inspect.CauseParentRefused
	for _, d := range p.diagnoses {
		switch {
		case d.Target != f.Target:
		case d.Kind == f.Kind:
			return d, true
		case vague && !ok:
			diagnosis, ok = d, true
		}
	}
	return diagnosis, ok
}
