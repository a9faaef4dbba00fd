package run

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
	"github.com/tlsmedic/tlsmedic/internal/finding/stderrscan"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// findingLimit bounds the findings that are held. Later ones are counted as they come, and are not handed over.
const findingLimit = 10_000

// A ledger observes the proxy. It passes every record on to counts at once but
// findings, which it holds until it is known what they did to the command.
type ledger struct {
	counts  proxy.Observer
	traffic handover.Tally

	mu sync.Mutex
	// current are the findings of the try under way. Of the tries that have ended, last has those of the latest.
	earlier, last, current []inspect.Finding
	// decrypted are the hosts of the try under way that were.
	decrypted []inspect.Target
	// peer is the first address that a client was connected to.
	peer string
}

func (l *ledger) Observe(record inspect.Record) {
	if !l.hold(record) {
		l.traffic.Observe(record)
		l.counts.Observe(record)
	}
}

func (l *ledger) hold(record inspect.Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch r := record.(type) {
	case inspect.Handshake:
		l.peer = cmp.Or(l.peer, r.Address)
		if r.Intercepted && len(l.decrypted) < findingLimit && !slices.Contains(l.decrypted, r.Target) {
			l.decrypted = append(l.decrypted, r.Target)
		}
	case inspect.Finding:
		if len(l.earlier)+len(l.last)+len(l.current) < findingLimit {
			l.current = append(l.current, r)
			return true
		}
	}
	return false
}

// endTry returns the findings of the try that has ended, and the hosts that were decrypted in it.
func (l *ledger) endTry(conclusion stderrscan.Conclusion) (findings []inspect.Finding, decrypted []inspect.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, f := range l.current {
		l.current[i] = conclusion.Revise(f)
	}
	l.earlier = append(l.earlier, l.last...)
	l.last, l.current = slices.Concat(l.current, conclusion.Findings), nil
	decrypted, l.decrypted = l.decrypted, nil
	return l.last, decrypted
}

// close counts the findings and returns them. The proxy must have stopped.
func (l *ledger) close(passed bool) []inspect.Finding {
	all := slices.Concat(l.earlier, l.last, l.current)
	for i, f := range all {
		if passed && i < len(l.earlier) && l.outlived(f) {
			f.Severity, f.Outcome, f.Evidence.Remedy = inspect.Warning, inspect.Healed, inspect.RemedyRerun
			all[i] = explain.Finding(f)
		}
		l.counts.Observe(all[i])
	}
	return all
}

// outlived reports whether a finding of a failed try is one that running the command again got past.
// A lasting fault that the last try met too, such as a name that never resolves, is not.
func (l *ledger) outlived(f inspect.Finding) bool {
	if f.Outcome == inspect.Healed || f.Severity != inspect.Error {
		return false
	}
	return stderrscan.Transient(f) || !slices.ContainsFunc(l.last, func(again inspect.Finding) bool {
		return again.Target == f.Target && again.Kind == f.Kind && again.Severity == inspect.Error
	})
}
