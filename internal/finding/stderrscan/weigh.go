package stderrscan

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A Weight is what a finding of a failed try earns.
type Weight int

// The weights.
const (
	// Nothing is earned by a fault that will not pass, or that the client got past.
	Nothing Weight = iota
	// Suspicion is a sign that a healthy network gives too, such as a dropped download. It earns one more try.
	Suspicion
	// Passing is a fault that was seen, and that another try may not meet.
	Passing
	// Proof is damage that the wire and the client's words both show.
	Proof
)

// Weigh returns the weight of a finding of the run, after [Conclusion.Revise].
func (c Conclusion) Weigh(f inspect.Finding) Weight {
	run, cause := &c.run, f.Evidence.Cause
	if !run.failed || !Transient(f) || run.gotPast(f) {
		return Nothing
	}
	if f.Confidence == inspect.Confirmed || f.Kind == inspect.HandshakeFailed {
		return Passing
	}
	words := map[inspect.Cause]sign{
		inspect.CauseTwoAlerts: damage, inspect.CauseCommandSaid: damage,
		inspect.CauseCut: cutShort, inspect.CauseReset: cutShort, inspect.CauseStreamReset: streamReset,
		inspect.CauseSilent: timedOut, inspect.CauseSlow: timedOut,
	}[cause]
	onWire := slices.ContainsFunc(run.tunnels, func(t inspect.Transfer) bool { return t.Target == f.Target && broken(t, run.said) })
	switch voiced := run.said&words != 0; {
	case voiced && onWire && words != timedOut:
		return Proof
	case voiced && cause != inspect.CauseCommandSaid, onWire && words == cutShort:
		return Passing
	}
	return Suspicion
}

func (e *evidence) noteWhole(t inspect.Transfer) {
	if _, known := e.whole[t.Target]; t.Dropped || t.End.Waiting || t.End.Reported || t.Received < leastDownload || !known && len(e.whole) == hostLimit {
		return
	}
	if e.whole == nil {
		e.whole = map[inspect.Target]inspect.Transfer{}
	}
	e.whole[t.Target] = t
}

// gotPast reports whether the client went back for about as much, got it, and complained no more.
// Terraform goes on to its other downloads after one has failed, and complains at its end.
func (e *evidence) gotPast(f inspect.Finding) bool {
	later, ok := e.whole[f.Target]
	if !ok || !later.Time.After(f.Time) || later.End.Age > 0 && !beganAfter(later, f.Time.Add(-lag)) || later.Received < f.Evidence.Offset/10*9 {
		return false
	}
	return !slices.ContainsFunc(e.complaints, func(c complaint) bool {
		return c.sign&(damage|cutShort|streamReset|timedOut) != 0 && c.time.After(later.Time.Add(-later.End.Age/2))
	})
}
