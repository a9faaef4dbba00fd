// Package tunnel relays a client's bytes unchanged, and reads what the sizes of their records give away.
package tunnel

import (
	"errors"
	"net"
	"runtime"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/experiment"
)

// Tunnels runs a proxy's tunnels.
type Tunnels struct {
	relay     *relay.Relay
	diagnoser *probe.Diagnoser
	now       func() time.Time
}

// New returns tunnels that run on a relay, and measure their silences by now.
func New(relay *relay.Relay, diagnoser *probe.Diagnoser, now func() time.Time) *Tunnels {
	return &Tunnels{relay, diagnoser, now}
}

// GiveUp ends the tunnels whose clients have said goodbye, and waits until that is recorded. A server, or a
// process that has inherited the socket, can keep one open for long. It is for a caller who knows that the clients have finished.
func (ts *Tunnels) GiveUp() {
	ts.relay.Abort(func(tap relay.Tap) bool {
		t, watched := tap.(*tunnel)
		return watched && t.watch.ClientLeft()
	})
}

// EndIdle ends the tunnels whose servers have said nothing for so long.
func (ts *Tunnels) EndIdle(quiet time.Duration) {
	ts.relay.Abort(func(tap relay.Tap) bool {
		t, watched := tap.(*tunnel)
		return !watched || t.now().Sub(t.serverSpoke) > quiet && t.now().Sub(t.began) > quiet
	})
}

// A tunnel is the relay's tap on one client's bytes.
type tunnel struct {
	diagnoser *probe.Diagnoser
	now       func() time.Time
	// subject is the handshake's, less the client's hello.
	subject probe.Subject
	began   time.Time
	done    func()
	// obstacle is the handshake's Undecrypted, and barred its Barred.
	obstacle inspect.Obstacle
	barred   inspect.Undecrypted
	// clientSpoke is when the client last did, and idle how long both had been silent before it began to.
	clientSpoke time.Time
	idle        time.Duration
	// handshake is kept until its result is known.
	handshake *probe.Handshake
	plain     bool
	// probe may say that the server asks for a client certificate.
	probe          *probe.Probe
	watch          tlswire.Watch
	serverSpoke    time.Time
	quietAtGoodbye time.Duration
	// late counts the server's bytes since the client's goodbye, and leftUnread says that the client reset before there were any.
	late       int
	leftUnread bool
	// departed says that a Departure has been emitted.
	departed bool
	packets  packetGauge
	// foreign is what a server spoke first, until the client has spoken too.
	foreign inspect.Diagnosis
	// before counts the bytes that passed before the relay began.
	before [2]int64
}

// Open gives the client the bytes that were held, and takes both connections
// over. This is the point of no return. It calls done once both are closed.
func (ts *Tunnels) Open(client net.Conn, sent []byte, server *steer.Choice, done func()) {
	t := &tunnel{
		diagnoser: ts.diagnoser, now: ts.now, began: server.Began, done: done,
		subject: probe.Subject{Path: server.Path, Address: server.Address, Spec: server.Spec},
		plain:   server.Hello == nil, probe: server.Probe, obstacle: server.Undecrypted, barred: server.Barred,
		before: [2]int64{relay.Client: int64(len(sent)), relay.Server: int64(len(server.First))},
	}
	if t.plain {
		server.Path.Emit(server.Record(inspect.ResultNotTLS, nil, tlswire.Greeting{}))
		t.foreign = experiment.Foreign(server.First)
		t.awaitClient(sent)
	} else {
		t.handshake = &server.Handshake
		t.watch.FromClient(sent[server.Hello.Size:])
	}
	if len(server.First) > 0 {
		t.Saw(relay.Server, server.First)
		_, _ = client.Write(server.First) // The relay meets the same error.
	}
	if server.Symptom.Cause == inspect.CauseReset { // A reset is read only once, so the relay would not see it.
		socket.Reset(client)
		server.Conn.Close()
		t.Ended(relay.Ending{First: relay.Server, Broken: [2]bool{relay.Server: true}})
		return
	}
	ts.relay.Start(client, server.Conn, t)
}

func (t *tunnel) Saw(from relay.Side, data []byte) {
	t.packets.saw(from, len(data))
	switch {
	case t.plain:
		if from == relay.Client {
			t.awaitClient(data)
		}
		return
	case from == relay.Client:
		t.watch.FromClient(data)
		if t.watch.ClientAlerted() {
			t.quietAtGoodbye = t.now().Sub(t.serverSpoke)
		} else if now := t.now(); !t.serverSpoke.IsZero() {
			t.idle, t.clientSpoke = max(t.idle, min(now.Sub(t.serverSpoke), now.Sub(t.clientSpoke))), now
		}
	default:
		t.heard(len(data))
		t.watch.FromServer(data)
	}
	if t.watch.Stage >= tlswire.Refused || t.watch.Greeting.Refusal.Cause != "" {
		t.concludeHandshake(relay.Ending{})
	}
}

func (t *tunnel) Missed(n int) {
	t.packets.saw(relay.Server, n)
	t.heard(n)
	t.watch.UnseenFromServer(n)
}

func (t *tunnel) heard(n int) {
	t.serverSpoke, t.idle = t.now(), 0
	if t.watch.ClientLeft() {
		t.late += n
	}
}

// correct takes the client's close_notify for its leaving, since the server's answer to that may overtake the client's FIN.
func (t *tunnel) correct(end relay.Ending) relay.Ending {
	if t.watch.ClientAlerted() && (end.First == relay.Client || t.watch.BothAlerted() || t.watch.Interrupted(inspect.LeastDownload)) {
		end.First, end.Quiet = relay.Client, t.quietAtGoodbye
	}
	return end
}

func (t *tunnel) ClientDone(soFar relay.Ending) {
	t.watch.ClientClosed()
	t.leftUnread = soFar.Broken[relay.Client] && t.late == 0 && resetMeansUnread(&t.watch, runtime.GOOS)
	soFar = t.correct(soFar)
	t.concludeHandshake(soFar)
	if !hung(&t.watch, soFar) {
		return
	}
	if t.packets.doubtful() {
		t.diagnoser.Hung(t.subject, soFar.Quiet, t.watch.Waiting() || t.watch.Stage == tlswire.Started)
	}
	if t.watch.Damage() == "" {
		t.subject.Path.Emit(inspect.Departure{SoFar: t.transfer(soFar)})
		t.departed = true
	}
}

func (t *tunnel) Ended(end relay.Ending) {
	defer t.done()
	path := t.subject.Path
	if end.Panic != "" {
		path.Emit(task.PanicNotice(end.Panic))
	}
	end = t.correct(end)
	t.concludeHandshake(end)
	transfer := t.transfer(end)
	if t.turnedAway(end) {
		t.diagnoser.TurnedAway(t.subject, t.probe, !t.watch.Identified)
	} else if found, ok := suspicion(&t.watch, end, transfer); ok {
		transfer.End.Reported = true
		t.diagnoser.ReportTransfer(path, found)
	}
	path.Emit(transfer)
}

func (t *tunnel) transfer(end relay.Ending) inspect.Transfer {
	now, seen, talking := t.now(), t.probe.Seen(), t.watch.Stage == tlswire.Talking
	transfer := inspect.Transfer{
		Time: now, Target: t.subject.Path.Target, Address: probe.AddressText(t.subject.Address), Plain: t.plain, Obstacle: t.obstacle,
		Sent: t.before[relay.Client] + end.Bytes[relay.Client], Received: t.before[relay.Server] + end.Bytes[relay.Server],
		Dropped: talking && end.First == relay.Client && t.missedBytes(end),
	}
	if talking && !end.Aborted {
		byServer := end.First == relay.Server || t.watch.ServerAlerted() // The client's answer to a close_notify may overtake the server's FIN.
		transfer.End = inspect.TunnelEnd{
			ByServer: byServer, Age: now.Sub(t.began), Quiet: end.Quiet, Waiting: t.watch.Waiting(), Unseen: t.watch.Blind(),
			Anonymous: seen != nil && seen.WantsClientCertificate && !t.watch.Identified,
			Idle:      t.idle, Alerted: t.watch.ClientAlerted(), Objected: t.watch.Objected(), Undecrypted: undecryptable(seen, t.barred),
		}
	}
	transfer.End.Departed = t.departed
	return transfer
}

// missedBytes reports whether a client that left first did so before it had taken all that the server sent.
func (t *tunnel) missedBytes(end relay.Ending) bool {
	refused := end.Broken[relay.Client] && (t.leftUnread || max(t.late, end.Discarded[relay.Client]) > goodbyeSize)
	return refused || t.watch.Interrupted(inspect.LeastDownload)
}

// turnedAway reports whether the server may have refused the client's certificate.
// In TLS 1.3 that alert comes after the request, and looks like the one for a damaged upload.
func (t *tunnel) turnedAway(end relay.Ending) bool {
	seen, w := t.probe.Seen(), &t.watch
	refused := w.Stage == tlswire.Talking || w.Stage == tlswire.Finished && !w.Identified
	mayAsk := t.probe != nil && !t.probe.Done() || seen != nil && seen.WantsClientCertificate
	return mayAsk && refused && !w.Answered() && w.Greeting.Refusal.Cause == "" &&
		(w.ServerAlerted() || end.First == relay.Server && !w.SaidGoodbye()) && t.now().Sub(t.began) < refusalWindow
}

// awaitClient is for a server that spoke first. If the client then starts TLS all the same, it has the wrong port.
func (t *tunnel) awaitClient(data []byte) {
	if t.foreign.Reason == "" || len(data) == 0 {
		return
	}
	if _, err := inspect.ParseHello(data); !errors.Is(err, inspect.ErrNotHello) {
		t.diagnoser.ReportTransfer(t.subject.Path, inspect.Fault{
			Kind:     inspect.HandshakeFailed,
			Evidence: inspect.Evidence{Address: probe.AddressText(t.subject.Address), Cause: inspect.CauseNotTLS, Diagnosis: t.foreign},
		})
	}
	t.foreign = inspect.Diagnosis{}
}

// concludeHandshake records the handshake's result, once.
func (t *tunnel) concludeHandshake(end relay.Ending) {
	if h := t.handshake; h != nil {
		t.handshake = nil
		t.diagnoser.Conclude(h, handshakeEnding(&t.watch, end, t.now().Sub(h.Began)))
	}
}
