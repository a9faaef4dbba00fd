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

func healths() []Health { return []Health{Failed, Suspect, Healed, OK} }

// order sorts the worst first.
func (h Health) order() int { return slices.Index(healths(), h) }

func (f Finding) health() Health {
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

func (h Host) health() Health {
	if h.unexplained() > 0 {
		return Failed
	}
	worst := OK
	for _, f := range h.Findings {
		if f.health().order() < worst.order() {
			worst = f.health()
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
	if slices.ContainsFunc(h.Findings, func(f Finding) bool { return f.health() == Failed }) {
		return 0
	}
	_, failed := h.handshakes()
	// A server's reset has a finding, so these clients hung up. Beside ones that got through, they were spare connections.
	if h.Handshakes[inspect.ResultOK] > 0 && failed == h.Handshakes[inspect.ResultReset] {
		return 0
	}
	return failed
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
