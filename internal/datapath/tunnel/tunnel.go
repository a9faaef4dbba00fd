// Package tunnel relays a client's bytes unchanged, and reads what the sizes of their records give away.
package tunnel

import (
	"net"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

// Tunnels runs a proxy's tunnels.
type Tunnels struct {
	*relay.Relay
	diagnoser *diagnose.Diagnoser
}

// New returns no tunnels yet. The caller must close it.
func New(diagnoser *diagnose.Diagnoser) *Tunnels { return &Tunnels{relay.New(), diagnoser} }

// A tunnel is the relay's tap on one client's bytes.
type tunnel struct {
	diagnoser *diagnose.Diagnoser
	path      dial.Path
	address   string
	done      func()
	// undecrypted is the handshake's.
	undecrypted inspect.Obstacle
	// handshake is kept until its result is known.
	handshake *diagnose.Handshake
	plain     bool
	// probe may say that the server asks for a client certificate.
	probe *probe.Probe
	watch tlsrecord.Watch
	// before counts the bytes that passed before the relay began.
	before [2]int64
}

// Open gives the client the bytes that were held, and takes both connections
// over. This is the point of no return. It calls done once both are closed.
func (ts *Tunnels) Open(client net.Conn, sent []byte, server *steer.Choice, done func()) {
	t := &tunnel{
		diagnoser: ts.diagnoser, path: server.Path, address: diagnose.AddressText(server.Address), done: done,
		plain: server.Hello == nil, probe: server.Probe, undecrypted: server.Undecrypted,
		before: [2]int64{relay.Client: int64(len(sent)), relay.Server: int64(len(server.First))},
	}
	if t.plain {
		t.path.Emit(server.Record(inspect.ResultNotTLS, nil, tlsrecord.Greeting{}))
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
	ts.Start(client, server.Conn, t)
}

func (t *tunnel) Saw(from relay.Side, data []byte) {
	switch {
	case t.plain:
		return
	case from == relay.Client:
		t.watch.FromClient(data)
	default:
		t.watch.FromServer(data)
	}
	if t.watch.Stage >= tlsrecord.Refused || t.watch.Greeting.Refusal.Cause != "" {
		t.concludeHandshake(relay.Ending{})
	}
}

func (t *tunnel) Missed(n int) { t.watch.UnseenFromServer(n) }

func (t *tunnel) ClientDone(soFar relay.Ending) { t.concludeHandshake(soFar) }

func (t *tunnel) Ended(end relay.Ending) {
	defer t.done()
	if end.Panic != "" {
		t.path.Emit(task.PanicNotice(end.Panic))
	}
	t.concludeHandshake(end)
	transfer := inspect.Transfer{
		Time: time.Now(), Target: t.path.Target, Address: t.address, Plain: t.plain, Obstacle: t.undecrypted,
		Sent: t.before[relay.Client] + end.Bytes[relay.Client], Received: t.before[relay.Server] + end.Bytes[relay.Server],
		Dropped: end.First == relay.Client && end.Broken[relay.Client] && t.watch.Stage == tlsrecord.Talking,
	}
	t.path.Emit(transfer)
	if found, ok := suspicion(&t.watch, end, transfer); ok && !t.turnedAway() {
		t.diagnoser.ReportTransfer(t.path, found)
	}
}

// turnedAway reports whether the server may have refused the client's certificate.
// In TLS 1.3 that alert comes after the request, and looks like the one for a damaged upload.
func (t *tunnel) turnedAway() bool {
	seen := t.probe.Seen()
	return !t.watch.Answered() && seen != nil && seen.WantsClientCertificate
}

// concludeHandshake records the handshake's result, once.
func (t *tunnel) concludeHandshake(end relay.Ending) {
	if h := t.handshake; h != nil {
		t.handshake = nil
		t.diagnoser.Conclude(h, handshakeEnding(&t.watch, end, time.Since(h.Began)))
	}
}
