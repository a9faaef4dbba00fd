package tunnel

import (
	"cmp"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

const (
	// A reset breaks a download if it comes within activeWindow of the server's
	// last bytes. Later, it is how load balancers end idle connections.
	activeWindow = time.Second
	// goodbyeSize is more than a GOAWAY and a close_notify, which a client that has all it wants need not wait for.
	goodbyeSize = 512
	// refusalWindow is how soon a server turns away a client whose certificate it dislikes.
	refusalWindow = 5 * time.Second
)

// handshakeEnding reads a watch whose stage is final, or whose tunnel has ended.
func handshakeEnding(watch *tlswire.Watch, end relay.Ending, took time.Duration) probe.Ending {
	e := probe.Ending{Greeting: watch.Greeting, Took: took, Content: watch.Stage == tlswire.Talking, Finished: watch.Stage == tlswire.Finished}
	e.Replied, e.Anonymous = watch.Replied, !watch.Identified
	e.Left = !e.Content && watch.Greeted() && end.First == relay.Client && !end.Aborted && end.Quiet < activeWindow && !watch.ServerAlerted()
	switch {
	case e.Content:
	case watch.Greeting.Refusal.Cause != "":
		e.Finished, e.Symptom = false, watch.Greeting.Refusal
	case watch.Stage == tlswire.Refused:
		e.Symptom = inspect.AlertSymptom(inspect.CauseClientAlert, watch.Alert)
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
func suspicion(watch *tlswire.Watch, end relay.Ending, transfer inspect.Transfer) (inspect.Fault, bool) {
	found := inspect.Fault{
		Fate: inspect.Unknown, Inferred: true,
		Evidence: inspect.Evidence{
			Address: transfer.Address, Obstacle: cmp.Or(transfer.Obstacle, inspect.ObstacleTunnel),
			Undecrypted: transfer.End.Undecrypted, Offset: transfer.Received, Direction: watch.Damage(),
		},
	}
	e := &found.Evidence
	if e.Direction == inspect.Upload {
		e.Offset = transfer.Sent
	}
	brokeOff := watch.Stage == tlswire.Talking && end.First == relay.Server && !end.Aborted && !watch.SaidGoodbye()
	switch {
	case e.Direction != "":
		found.Kind, found.Fate, e.Cause = inspect.BadRecordMAC, inspect.Stopped, inspect.CauseTwoAlerts
	case brokeOff && end.Broken[relay.Server] && end.Quiet < activeWindow && transfer.Received >= inspect.LeastDownload:
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseReset
	case brokeOff && watch.CutShort():
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseCut
	}
	return found, found.Kind != ""
}

// hung reports whether the client left a server that had answered its hello and then fallen silent.
// A handshake that stopped inside a record has a finding already.
func hung(watch *tlswire.Watch, end relay.Ending) bool {
	midway := watch.Stage == tlswire.Talking || watch.Stage == tlswire.Started && watch.Greeted() && !watch.CutShort()
	return midway && end.First == relay.Client && !end.Aborted && end.Quiet >= steer.Silence
}

// resetMeansUnread reports whether a client's reset shows that it left bytes unread. Windows also resets
// every connection that a program still has when it exits, as most have after a download that went well.
func resetMeansUnread(watch *tlswire.Watch, goos string) bool {
	return goos != "windows" || watch.ClientAlerted() || watch.Downloading()
}

// A packetGauge notes whether the path has shown that it carries full packets.
type packetGauge struct {
	// arrived says that one has come from the server.
	arrived bool
	// unanswered counts the client's bytes since the server last spoke.
	unanswered int
}

func (g *packetGauge) saw(from relay.Side, n int) {
	if from == relay.Client {
		g.unanswered += n
		return
	}
	g.arrived, g.unanswered = g.arrived || n >= probe.FullPacket, 0
}

// doubtful reports whether a lost full packet, one way or the other, could explain a silence.
func (g *packetGauge) doubtful() bool { return !g.arrived || g.unanswered >= probe.FullPacket }

// undecryptable says why no flag would get a tunnel decrypted, as far as its handshake shows.
func undecryptable(seen *inspect.Sighting, barred inspect.Undecrypted) inspect.Undecrypted {
	switch {
	case seen != nil && seen.Fault() != "":
		return inspect.UndecryptedUnverified
	case seen != nil && !seen.Usable():
		return inspect.UndecryptedServer
	}
	return barred
}
