package resume

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// A fault is one whose fate is still open. It counts as healed only when the client has what it asked for.
type fault struct {
	inspect.Fault
	path dial.Path
	// shared is that of the connection, or nil if none broke.
	shared *upstream.SharedFault
}

func (x *exchange) noteDialFault(err error) inspect.Obstacle {
	f := fault{path: x.route.First(), Fault: inspect.Fault{
		Kind: inspect.HandshakeFailed, Evidence: inspect.Evidence{Cause: inspect.CauseCut},
	}}
	if diagnosed, ok := errors.AsType[*probe.Failure](err); ok {
		if x.route.Plain && !x.sent && diagnosed.Challenges != nil { // The client may answer that, so the caller reports it.
			return inspect.ObstacleNoConnection
		}
		f.Fault, f.path = diagnosed.Fault, diagnosed.Path
	} else if !errors.Is(err, upstream.ErrClosedAtOnce) {
		return inspect.ObstacleNoConnection
	}
	x.budget().showsDamage(time.Now(), f.Kind == inspect.BadRecordMAC)
	// An origin that is down for several attempts is one fault.
	if !slices.ContainsFunc(x.faults, func(open fault) bool { return open.shared == nil && open.Kind == f.Kind }) {
		f.Time = time.Now()
		x.faults = append(x.faults, f)
	}
	switch {
	case x.config.ObserveOnly:
		return inspect.ObstacleObserveOnly
	case !catalog.Cures(catalog.Reconnect, f.Fault) || x.retries.alike == retryLimit:
		return inspect.ObstacleNoConnection
	}
	return ""
}

// noteFault ends the attempt, which has failed with err. It returns where that struck, and why there can be no other.
func (x *exchange) noteFault(err error) (place int64, obstacle inspect.Obstacle) {
	a := x.attempt
	defer x.endAttempt()
	broke := a.explain(err)
	wholeBody := x.upload.stop()
	a.slot.Conn.Retire()
	reach := a.reach(broke, wholeBody)
	x.reached = max(x.reached, reach)
	obstacle = x.situation(reach).obstacle()

	switch {
	case obstacle == "" && a.routine(broke) && x.retries.alike < retryLimit:
		// The proxy chose to reuse that connection, so it makes up for it even when it only observes.
		return nowhere, ""
	case hungUp(broke.Symptom) && x.call.HalfClosed != nil && x.call.HalfClosed.Err() != nil:
		// The origin has taken the client's half-close for its leaving, as it would with no proxy.
		return nowhere, inspect.ObstacleClientLeft
	case broke.NeedsClient:
		obstacle, x.wantsHTTP1 = inspect.ObstacleNeedsTunnel, broke.WantsHTTP1
	case x.config.ObserveOnly:
		obstacle = inspect.ObstacleObserveOnly
	case broke.Cause == inspect.CauseSilent:
		x.stallAfter *= 2
	}
	x.addFault(a, broke.Symptom)
	return a.place(), obstacle
}

func (x *exchange) addFault(a *attempt, symptom inspect.Symptom) {
	found := inspect.Fault{Time: time.Now(), Kind: inspect.ConnectionLost, Evidence: inspect.Evidence{
		Address: probe.AddressText(a.slot.Conn.Address), Offset: x.offset, Total: max(x.total, 0),
	}}
	symptom.Describe(&found.Evidence)
	if x.budget().showsDamage(found.Time, symptom.Damaged()); symptom.Damaged() {
		found.Kind = inspect.BadRecordMAC
	}
	x.faults = append(x.faults, fault{found, x.pathOf(a.slot.Conn), a.slot.Conn.SharedFault})
}

// addBusyFault notes a first reply that says "not now".
func (x *exchange) addBusyFault(now time.Time, status int) {
	slot := x.attempt.slot
	found := inspect.Fault{Time: now, Kind: inspect.ServerError, Evidence: inspect.Evidence{Address: probe.AddressText(slot.Conn.Address), Status: status}}
	x.busySince, x.faults = now, append(x.faults, fault{found, x.pathOf(slot.Conn), new(upstream.SharedFault)})
}

// answered notes the head that the client is about to get. An origin that refuses a request which was sent again has healed nothing.
func (x *exchange) answered(remedy inspect.Remedy, status int) {
	if busy(status) {
		x.paid = 0 // They have not worked.
	}
	x.recovered(remedy)
	// For a read, most refusals are the true answer.
	if busy(status) || status >= http.StatusBadRequest && x.effect != effectNone {
		x.settle(inspect.ObstacleStatus, status)
	} else if x.effect != effectNone {
		x.settle("", 0) // Nothing could be healed from here on, and a stream may last for hours.
	}
}

// recovered notes that remedy has brought a new byte. A failure to connect is over and healed by then.
func (x *exchange) recovered(remedy inspect.Remedy) {
	if x.retries.fruitless == 0 {
		return
	}
	x.progress(remedy == inspect.RemedyRange)
	x.faults = slices.DeleteFunc(x.faults, func(f fault) bool {
		if f.shared == nil {
			f.Evidence.Remedy = inspect.RemedyReconnect
			x.report(f, "")
		}
		return f.shared == nil
	})
	for i := range x.faults {
		if f := &x.faults[i]; f.Evidence.Remedy == "" {
			f.Evidence.Remedy, f.Evidence.Recovery = remedy, time.Since(f.Time)
		}
	}
}

// settle reports the open faults as healed or, if there is an obstacle, as not healed because of it.
func (x *exchange) settle(obstacle inspect.Obstacle, status int) {
	for _, f := range x.faults {
		if status != 0 && f.shared != nil {
			f.Evidence.Status = status
		}
		if f.shared == nil || f.shared.IsNews(obstacle == "") {
			x.report(f, obstacle)
		}
	}
	x.faults = nil
}

func (x *exchange) report(f fault, obstacle inspect.Obstacle) {
	e := &f.Evidence
	switch {
	case obstacle == "":
		f.Fate, e.Obstacle = inspect.Spared, ""
	case f.Kind == inspect.ServerError: // The client has that reply, and may well have expected it.
		f.Fate, e.Remedy, e.Recovery, e.Tries = inspect.Unknown, "", 0, x.busyWaits+1
	case f.shared != nil:
		e.Obstacle, e.Remedy, e.Recovery = obstacle, "", 0
	case x.route.Plain && !x.sent && !x.config.Transparent:
		e.ProxyStatus = probe.Status(f.Fault)
	}
	switch {
	case e.Obstacle == inspect.ObstacleNoProgress || e.Obstacle == inspect.ObstacleRetryTime:
		x.retries.describe(e)
	case e.Obstacle == inspect.ObstacleNeedsTunnel && x.wantsHTTP1:
		f.Fate = inspect.Unknown // The client gets the same code, and sends its request again over HTTP/1.1.
	}
	x.config.Diagnoser.ReportTransfer(f.path, f.Fault)
}
