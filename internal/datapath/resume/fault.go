package resume

import (
	"errors"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A fault is a finding whose outcome is still open.
type fault struct {
	inspect.Finding
	link *upstream.Link // nil if none could be made
}

func (x *exchange) noteDialFault(err error) inspect.Obstacle {
	found := inspect.Finding{Kind: inspect.HandshakeFailed, Confidence: inspect.Confirmed, Evidence: inspect.Evidence{Cause: inspect.CauseCut}}
	if diagnosed, ok := errors.AsType[*DialError](err); ok {
		found = diagnosed.Finding
	} else if !errors.Is(err, upstream.ErrClosedAtOnce) {
		return inspect.ObstacleNoConnection
	}
	// An origin that is down for several attempts is one fault.
	if !slices.ContainsFunc(x.faults, func(f fault) bool { return f.link == nil && f.Kind == found.Kind }) {
		found.Time = time.Now()
		x.faults = append(x.faults, fault{Finding: found})
	}
	switch {
	case x.ObserveOnly:
		return inspect.ObstacleObserveOnly
	case !passing(found) || x.retries == retryLimit:
		return inspect.ObstacleNoConnection
	}
	return ""
}

// passing reports whether a failure to connect may be gone in a moment. A
// certificate will be the same, and silence has used up the client's patience.
func passing(f inspect.Finding) bool {
	cause := f.Evidence.Cause
	return f.Kind == inspect.BadRecordMAC || f.Kind == inspect.HandshakeFailed &&
		(cause == inspect.CauseRefused || cause == inspect.CauseReset || cause == inspect.CauseCut || cause == inspect.CauseNoDescriptors)
}

func (x *exchange) noteFault(err error, offset, total int64) inspect.Obstacle {
	a := x.attempt
	defer x.endAttempt()
	symptom := a.symptom(err)
	wholeBody := x.upload.stop()
	a.link.Retire()
	lost, _ := x.upload.state()
	obstacle := situation{
		method: x.request.Method, reach: a.reach(err, symptom, wholeBody),
		conditional: conditional(x.request), stream: x.stream, bodyLost: lost,
	}.obstacle()

	// The proxy chose to reuse that connection, so it makes up for it even when it only observes.
	if obstacle == "" && a.routine(err, symptom) && x.retries < retryLimit {
		return ""
	}
	found := inspect.Finding{Time: time.Now(), Kind: inspect.ConnectionLost, Confidence: inspect.Confirmed, Evidence: inspect.Evidence{
		Address: a.link.Address, Cause: symptom.Cause, Detail: symptom.Detail, Direction: symptom.Direction, Offset: offset, Total: max(total, 0),
	}}
	if symptom.Damaged() {
		found.Kind = inspect.BadRecordMAC
	}
	x.faults = append(x.faults, fault{found, a.link})
	if x.ObserveOnly {
		return inspect.ObstacleObserveOnly
	}
	return obstacle
}

// settle reports the open faults as healed by remedy, or as not healed because of obstacle.
func (x *exchange) settle(remedy inspect.Remedy, obstacle inspect.Obstacle, detail string) {
	for _, f := range x.faults {
		if f.link != nil && !f.link.Blame(obstacle == "") {
			continue
		}
		f.Severity, f.Outcome = inspect.Error, outcomeOf(obstacle)
		switch {
		case obstacle == "" && f.link == nil:
			f.Severity, f.Evidence.Remedy, f.Evidence.Obstacle = inspect.Warning, inspect.RemedyReconnect, ""
		case obstacle == "":
			f.Severity, f.Evidence.Remedy, f.Evidence.Recovery = inspect.Warning, remedy, time.Since(f.Time)
		case f.link != nil:
			f.Evidence.Obstacle = obstacle
		}
		if detail != "" {
			f.Evidence.Detail = detail
		}
		x.Report(f.Finding)
	}
	x.faults, x.retries = nil, 0
}

func outcomeOf(obstacle inspect.Obstacle) inspect.Outcome {
	switch obstacle {
	case "":
		return inspect.Healed
	case inspect.ObstacleObserveOnly:
		return ""
	case inspect.ObstacleEffect, inspect.ObstacleConditional, inspect.ObstacleStream, inspect.ObstacleChanged:
		return inspect.Unsafe
	}
	return inspect.Failed
}
