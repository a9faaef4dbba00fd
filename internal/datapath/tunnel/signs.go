package tunnel

import (
	"cmp"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

const (
	// A reset breaks a download if it comes within activeWindow of the server's
	// last bytes. Later, it is how load balancers end idle connections.
	activeWindow = time.Second
	// leastDownload is more than the replies that servers send whole and then reset after.
	leastDownload = 64 << 10
)

// handshakeEnding reads a watch whose stage is final, or whose tunnel has ended.
func handshakeEnding(watch *tlsrecord.Watch, end relay.Ending, took time.Duration) diagnose.Ending {
	e := diagnose.Ending{Greeting: watch.Greeting, Took: took, Content: watch.Stage == tlsrecord.Talking, Finished: watch.Stage == tlsrecord.Finished}
	switch {
	case e.Content:
	case watch.Greeting.Refusal.Cause != "":
		e.Finished, e.Symptom = false, watch.Greeting.Refusal
	case watch.Stage == tlsrecord.Refused:
		e.Symptom = inspect.Symptom{Cause: inspect.CauseClientAlert, Detail: watch.Alert}
	case e.Finished:
		e.Lingered = end.Quiet >= steer.Silence
	case end.First == relay.Server && end.Broken[relay.Server]:
		e.Symptom.Cause = inspect.CauseReset
	case end.First == relay.Server:
		e.Symptom.Cause = inspect.CauseCut
	case !watch.Greeted() && took >= steer.Silence, end.Quiet >= steer.Silence && watch.CutShort():
		e.Symptom.Cause = inspect.CauseSilent
	}
	return e
}

// suspicion returns what the end of an established tunnel gives away, if anything.
func suspicion(watch *tlsrecord.Watch, end relay.Ending, transfer inspect.Transfer) (inspect.Finding, bool) {
	found := inspect.Finding{
		Severity: inspect.Warning, Confidence: inspect.Probable,
		Evidence: inspect.Evidence{Address: transfer.Address, Obstacle: cmp.Or(transfer.Obstacle, inspect.ObstacleTunnel), Offset: transfer.Received, Direction: watch.Damage()},
	}
	e := &found.Evidence
	if e.Direction == inspect.Upload {
		e.Offset = transfer.Sent
	}
	brokeOff := watch.Stage == tlsrecord.Talking && end.First == relay.Server && !end.Aborted && !watch.SaidGoodbye()
	switch {
	case e.Direction != "":
		found.Kind, found.Severity, e.Cause = inspect.BadRecordMAC, inspect.Error, inspect.CauseTwoAlerts
	case brokeOff && end.Broken[relay.Server] && end.Quiet < activeWindow && transfer.Received >= leastDownload:
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseReset
	case brokeOff && watch.CutShort():
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseCut
	}
	return found, found.Kind != ""
}
