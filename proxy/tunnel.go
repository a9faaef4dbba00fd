package proxy

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

const (
	// A reset breaks a download if it comes within activeWindow of the server's
	// last bytes. Later, it is how load balancers end idle connections.
	activeWindow = time.Second
	// leastDownload is more than the replies that servers send whole and then reset after.
	leastDownload = 64 << 10
)

// A tunnel looks on while the relay carries a client's bytes.
type tunnel struct {
	server  *Server
	target  inspect.Target
	address string
	// opening is kept until the handshake's result is known.
	opening *connection
	plain   bool
	// probe may say that the server asks for a client certificate.
	probe *probe
	watch tlsrecord.Watch
	// before counts the bytes that passed before the relay began.
	before [2]int64
}

// tunnel gives the client the bytes that were held, and hands both connections
// to the relay. This is the point of no return.
func (c *connection) tunnel() bool {
	l := c.leg
	l.stopListening()
	t := &tunnel{server: c.Server, target: c.target, address: l.addressText(), plain: c.hello == nil, probe: l.probe}
	t.before = [2]int64{relay.Client: int64(len(c.sent)), relay.Server: int64(len(l.first))}
	if t.plain {
		c.emit(c.handshake(inspect.ResultNotTLS, nil, tlsrecord.Greeting{}))
	} else {
		t.opening = c
		t.watch.FromClient(c.sent[c.hello.Size:])
	}
	if len(l.first) > 0 {
		t.Saw(relay.Server, l.first)
		_, _ = c.client.Write(l.first) // The relay meets the same error.
	}
	if l.symptom().Cause == inspect.CauseReset { // The listener has used the reset up.
		relay.Reset(c.client)
		l.close()
		t.Ended(relay.Ending{First: relay.Server, Broken: [2]bool{relay.Server: true}})
		return true
	}
	c.relay.Start(c.client, l.conn, t)
	return true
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
		t.settle(relay.Ending{})
	}
}

func (t *tunnel) Missed(n int) { t.watch.UnseenFromServer(n) }

func (t *tunnel) ClientDone(soFar relay.Ending) { t.settle(soFar) }

func (t *tunnel) Ended(end relay.Ending) {
	s := t.server
	defer s.dismiss()
	s.notePanic(end.Panic)
	t.settle(end)
	transfer := inspect.Transfer{
		Time: time.Now(), Target: t.target, Address: t.address, Plain: t.plain,
		Sent: t.before[relay.Client] + end.Bytes[relay.Client], Received: t.before[relay.Server] + end.Bytes[relay.Server],
		Dropped: end.First == relay.Client && end.Broken[relay.Client] && t.watch.Stage == tlsrecord.Talking,
	}
	if found, ok := suspicion(&t.watch, end, transfer); ok && !t.turnedAway() {
		s.spawn(func() { s.newRoute("https", t.target).report(found) })
	}
	s.emit(transfer)
}

// turnedAway reports whether the server may have refused the client's certificate.
// In TLS 1.3 that alert comes after the request, and looks like the one for a damaged upload.
func (t *tunnel) turnedAway() bool {
	p := t.probe
	return !t.watch.Answered() && p != nil && isClosed(p.done) && p.seen != nil && p.seen.WantsClientCertificate
}

// settle records the handshake's result, once.
func (t *tunnel) settle(end relay.Ending) {
	c := t.opening
	if c == nil {
		return
	}
	t.opening = nil
	outcome := outcomeOf(&t.watch, end, time.Since(c.began))
	if p := c.leg.probe; outcome.content && (p == nil || isClosed(p.done) && p.verifies(c.ctx)) && c.spec.Name == c.target.Host {
		c.emit(c.handshake(inspect.ResultOK, p.wait(c.ctx), outcome.greeting))
		return
	}
	if p := c.leg.probe; outcome.content && p != nil {
		p.accepted.Store(true)
	}
	c.diagnosing.Add(1)
	c.spawn(func() {
		defer c.diagnosing.Add(-1)
		c.diagnose(outcome)
	})
}

// suspicion returns what the end of an established tunnel gives away, if anything.
func suspicion(watch *tlsrecord.Watch, end relay.Ending, transfer inspect.Transfer) (inspect.Finding, bool) {
	found := inspect.Finding{
		Severity: inspect.Warning, Confidence: inspect.Probable,
		Evidence: inspect.Evidence{Address: transfer.Address, Obstacle: inspect.ObstacleTunnel, Offset: transfer.Received},
	}
	e := &found.Evidence
	brokeOff := watch.Stage == tlsrecord.Talking && end.First == relay.Server && !end.Aborted && !watch.SaidGoodbye()
	switch e.Direction = watch.Damage(); {
	case e.Direction == inspect.Upload:
		e.Offset = transfer.Sent
		fallthrough
	case e.Direction == inspect.Download:
		found.Kind, found.Severity, e.Cause = inspect.BadRecordMAC, inspect.Error, inspect.CauseTwoAlerts
	case brokeOff && end.Broken[relay.Server] && end.Quiet < activeWindow && transfer.Received >= leastDownload:
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseReset
	case brokeOff && watch.CutShort():
		found.Kind, e.Cause = inspect.ConnectionLost, inspect.CauseCut
	}
	return found, found.Kind != ""
}
