package resume

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A fault is a finding whose outcome is still open. It counts as healed only when the client has what it asked for.
type fault struct {
	inspect.Finding
	path dial.Path
	// blame is that of the connection, or nil if none could be made.
	blame *upstream.Blame
}

func (x *exchange) noteDialFault(err error) inspect.Obstacle {
	f := fault{path: x.Route.First(), Finding: inspect.Finding{
		Kind: inspect.HandshakeFailed, Confidence: inspect.Confirmed, Evidence: inspect.Evidence{Cause: inspect.CauseCut},
	}}
	if diagnosed, ok := errors.AsType[*diagnose.Failure](err); ok {
		if x.Route.Plain && !x.sent && diagnosed.Challenges != nil { // The client may answer that, so the caller reports it.
			return inspect.ObstacleNoConnection
		}
		f.Finding, f.path = diagnosed.Finding, diagnosed.Path
	} else if !errors.Is(err, upstream.ErrClosedAtOnce) {
		return inspect.ObstacleNoConnection
	}
	// An origin that is down for several attempts is one fault.
	if !slices.ContainsFunc(x.faults, func(open fault) bool { return open.blame == nil && open.Kind == f.Kind }) {
		f.Time = time.Now()
		x.faults = append(x.faults, f)
	}
	switch {
	case x.ObserveOnly:
		return inspect.ObstacleObserveOnly
	case !passing(f.Finding) || x.retries.alike == retryLimit:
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

// noteFault ends the attempt, which has failed with err. It returns where that struck, and why there can be no other.
func (x *exchange) noteFault(err error, offset, total int64) (place int64, obstacle inspect.Obstacle) {
	a := x.attempt
	defer x.endAttempt()
	symptom := a.symptom(err)
	wholeBody := x.upload.stop()
	a.slot.Retire()
	reach := a.reach(err, symptom, wholeBody)
	x.reached = max(x.reached, reach)
	obstacle = x.situation(reach).obstacle()

	switch {
	case obstacle == "" && a.routine(err, symptom) && x.retries.alike < retryLimit:
		// The proxy chose to reuse that connection, so it makes up for it even when it only observes.
		return nowhere, ""
	case hungUp(symptom) && x.call.HalfClosed != nil && x.call.HalfClosed.Err() != nil:
		// The origin has taken the client's half-close for its leaving, as it would with no proxy.
		return nowhere, inspect.ObstacleClientLeft
	case needsTunnel(err, symptom):
		obstacle = inspect.ObstacleNeedsTunnel
	case x.ObserveOnly:
		obstacle = inspect.ObstacleObserveOnly
	case symptom.Cause == inspect.CauseSilent:
		x.stallAfter *= 2
	}
	x.addFault(a, symptom, offset, total)
	return a.place(), obstacle
}

func (x *exchange) addFault(a *attempt, symptom inspect.Symptom, offset, total int64) {
	found := inspect.Finding{Time: time.Now(), Kind: inspect.ConnectionLost, Confidence: inspect.Confirmed, Evidence: inspect.Evidence{
		Address: diagnose.AddressText(a.slot.Address), Cause: symptom.Cause, Detail: symptom.Detail, Direction: symptom.Direction, Offset: offset, Total: max(total, 0),
	}}
	if symptom.Damaged() {
		found.Kind = inspect.BadRecordMAC
	}
	x.faults = append(x.faults, fault{found, x.pathOf(a.slot.Conn), a.slot.Blame})
}

// answered notes the head that the client is about to get. An origin that refuses a request which was sent again has healed nothing.
func (x *exchange) answered(remedy inspect.Remedy, status int) {
	x.recovered(remedy)
	// For a read, most refusals are the true answer.
	if busy(status) || status >= http.StatusBadRequest && !x.effect.reads() {
		x.settle(inspect.ObstacleStatus, strconv.Itoa(status))
	} else if !x.effect.reads() {
		x.settle("", "") // Nothing could be healed from here on, and a stream may last for hours.
	}
}

// recovered notes that remedy has brought a new byte. A failure to connect is over and healed by then.
func (x *exchange) recovered(remedy inspect.Remedy) {
	if x.retries.fruitless == 0 {
		return
	}
	x.retries.progress(remedy == inspect.RemedyRange)
	x.faults = slices.DeleteFunc(x.faults, func(f fault) bool {
		if f.blame == nil {
			f.Evidence.Remedy = inspect.RemedyReconnect
			x.report(f, "")
		}
		return f.blame == nil
	})
	for i := len(x.faults) - 1; i >= 0 && x.faults[i].Evidence.Remedy == ""; i-- {
		f := &x.faults[i]
		f.Evidence.Remedy, f.Evidence.Recovery = remedy, time.Since(f.Time)
	}
}

// settle reports the open faults as healed or, if there is an obstacle, as not healed because of it.
func (x *exchange) settle(obstacle inspect.Obstacle, detail string) {
	for _, f := range x.faults {
		if detail != "" && f.blame != nil {
			f.Evidence.Detail = detail
		}
		if f.blame == nil || f.blame.News(obstacle == "") {
			x.report(f, obstacle)
		}
	}
	x.faults = nil
}

func (x *exchange) report(f fault, obstacle inspect.Obstacle) {
	e := &f.Evidence
	f.Severity, f.Outcome = inspect.Error, outcomeOf(obstacle)
	switch {
	case obstacle == "":
		f.Severity, e.Obstacle = inspect.Warning, ""
	case f.blame != nil:
		e.Obstacle, e.Remedy, e.Recovery = obstacle, "", 0
	case x.Route.Plain && !x.sent && !x.Transparent:
		e.ProxyStatus = diagnose.Status(f.Finding)
	}
	switch {
	case e.Obstacle == inspect.ObstacleNoProgress || e.Obstacle == inspect.ObstacleRetryTime:
		x.retries.describe(e)
	case e.Obstacle == inspect.ObstacleNeedsTunnel && e.Detail == http2.ErrCodeHTTP11Required.String():
		f.Severity = inspect.Warning // The client gets the same code, and sends its request again over HTTP/1.1.
	}
	x.Diagnoser.ReportTransfer(f.path, f.Finding)
}

func outcomeOf(obstacle inspect.Obstacle) inspect.Outcome {
	switch obstacle {
	case "":
		return inspect.Healed
	case inspect.ObstacleObserveOnly:
		return ""
	case inspect.ObstacleEffect, inspect.ObstacleConditional, inspect.ObstacleStream, inspect.ObstacleChanged, inspect.ObstacleNeedsTunnel:
		return inspect.Unsafe
	}
	return inspect.Failed
}

// A mismatch is a second reply that cannot carry the first one on.
type mismatch struct {
	obstacle inspect.Obstacle
	status   int // of the reply, for ObstacleStatus
}

func (m *mismatch) Error() string { return string(m.obstacle) }

// passing reports whether the origin may answer properly in a moment.
func (m *mismatch) passing() bool { return busy(m.status) }

func (m *mismatch) detail() string {
	if m.status == 0 {
		return ""
	}
	return strconv.Itoa(m.status)
}

func busy(status int) bool { return status == http.StatusTooManyRequests || status/100 == 5 }
