package steer

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// steerBudget leaves a client with a handshake timeout of 10 s, as Terraform has, time to finish.
const steerBudget = 6 * time.Second

// A Handshake takes one client's hello to a server. Its steps are Connect, ReadHello
// and Steer; the first two may come in either order. It never closes the client.
type Handshake struct {
	selection *selection
	slow      *slowConnects
	began     time.Time
	client    net.Conn
	opening   Opening
	// chosen is the best candidate so far.
	chosen *candidate
	// decrypt says that the client is to be intercepted if the server verifies.
	decrypt bool
	// mistrust says that the first candidate had a wrong or expired certificate.
	mistrust bool
	// reported ends the wait for the fault of a connect that [Steerer.GiveUp] has failed. It is nil otherwise.
	reported func()

	// waiting guards the client's read deadline, which a server that speaks first cuts short.
	waiting   sync.Mutex
	helloOver bool
}

// Begin starts a handshake for a client that has sent early since its CONNECT. The caller must close it.
func (s *Steerer) Begin(route dial.Route, client net.Conn, early []byte) *Handshake {
	return &Handshake{selection: s.newSelection(route), slow: &s.slow, began: s.config.Now(), client: client, opening: Opening{Sent: early}}
}

// Connect connects to a server, unless there is one that suits the client already.
// Its error is a [*ForbiddenError] or a [*probe.Failure].
func (h *Handshake) Connect(ctx context.Context) (err error) {
	sel := h.selection
	if h.chosen != nil && sel.noSteerReason == inspect.ObstacleOtherSNI && h.chosen.answer != sel.answer {
		h.Close() // This address was chosen from other clients' results, and this client must not be steered.
	}
	if h.chosen != nil {
		return nil
	}
	ctx, done := h.slow.watch(ctx, h, sel.config.Now())
	defer done()
	h.chosen, err = sel.open(ctx, true)
	if err == nil && h.helloOver {
		h.chosen.listen(func() {})
	}
	return err
}

// Close closes the connection to the server, unless Steer has handed it on.
func (h *Handshake) Close() {
	if h.reported != nil {
		h.reported()
		h.reported = nil
	}
	if h.chosen != nil {
		h.chosen.close()
		h.chosen = nil
	}
}

// A Choice is the server that a client's hello went to in the end.
type Choice struct {
	probe.Handshake
	// Conn belongs to the caller. It has been sent all of the client's opening.
	Conn net.Conn
	// First holds the server's first bytes, which the client has not seen.
	First []byte
	// Symptom is how the server has failed so far, and Seen the verdict on it. Both may be empty.
	Symptom inspect.Symptom
	Seen    *inspect.Sighting
}

// Steer sends the hello and holds the server's answer until a probe has judged it. If that
// server is not sound, it replays the hello elsewhere, and takes a better one if it finds one.
// Decrypt says that the client is to be intercepted if the server verifies.
func (h *Handshake) Steer(ctx context.Context, decrypt bool) *Choice {
	h.decrypt = decrypt
	choice := new(Choice)
	greeted := time.Now()
	h.greet(ctx, h.chosen)
	if h.opening.Hello != nil && h.hold(ctx) {
		choice.Culprits = h.search(ctx, steerBudget-time.Since(greeted))
	}

	choice.Subject = h.subject()
	c, sel := h.chosen, h.selection
	h.chosen = nil
	c.stopListening()
	sel.history.noteChosen(sel.path, c)
	choice.Began, choice.Answer, choice.Probe = h.began, c.answer, c.probe
	choice.Conn, choice.First, choice.Symptom, choice.Seen = c.conn.Conn, c.first, c.symptom(), c.seen
	if choice.Culprits != nil || sel.noSteerReason != "" {
		choice.Obstacle = sel.obstacle()
	}
	return choice
}

func (h *Handshake) subject() probe.Subject {
	return probe.Subject{Path: h.selection.path, Address: h.chosen.address, Spec: h.opening.Spec, Hello: h.opening.Hello, Sent: h.opening.Sent}
}

// greet sends the client's bytes to c, with a probe beside a hello.
func (h *Handshake) greet(ctx context.Context, c *candidate) {
	_, _ = c.conn.Write(h.opening.Sent) // Reading meets the same error.
	prober, path, spec := h.selection.config.Prober, h.selection.path, h.opening.Spec
	if c.small && c.answers(ctx) {
		prober.SetNarrow(path, c.address)
		c.doubtsVerdict = true // The probe that is under way hangs too.
	}
	if c.doubtsVerdict {
		prober.Contradicted(path, c.address)
	}
	if h.opening.Hello == nil || prober.Barred(path.Target) {
		return
	}
	c.probe = prober.Of(path, c.address, spec, h.decrypt)
}

// hold waits for the first candidate, and reports whether a better one should be looked for.
func (h *Handshake) hold(ctx context.Context) bool {
	c, sel := h.chosen, h.selection
	if sel.noSteerReason != "" && !h.decrypt {
		return false
	}
	timer := time.NewTimer(Silence)
	defer timer.Stop()
	late := false
	select {
	case <-c.spoke:
		c.awaitVerdict(ctx)
		h.insistOnVerdict(ctx, c)
	case <-timer.C:
		late = true
	}
	switch {
	case sel.noSteerReason != "":
		return false
	case late || c.symptom().Cause != "":
		return true
	case h.opening.Spec.NoSNI: // Without a name, a server cannot pick the right certificate.
		return false
	}
	return c.misleads() && !sel.config.Prober.Tolerated(sel.path)
}

// insistOnVerdict is for a client that is to be decrypted, and without a verdict would be left to the damage that has broken the probe.
func (h *Handshake) insistOnVerdict(ctx context.Context, c *candidate) {
	ctx, cancel := context.WithDeadline(ctx, h.began.Add(steerBudget))
	defer cancel()
	for h.decrypt && c.seen == nil && c.probe != nil && c.symptom().Cause == "" && ctx.Err() == nil {
		again := h.selection.config.Prober.Again(h.selection.path, h.opening.Spec, c.probe)
		if again == nil {
			return
		}
		c.probe, c.seen = again, again.Hold(ctx)
	}
}

// search replaces the chosen candidate with a better one, or returns those at fault.
func (h *Handshake) search(ctx context.Context, budget time.Duration) (culprits []probe.Contact) {
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	// A client may give up meanwhile, and its command end. The verdict must wait for the search all the same.
	diagnoser := h.selection.config.Diagnoser
	defer diagnoser.Expect()()
	h.mistrust = h.chosen.misleads()
	race := &search{selection: h.selection, goal: goalAnswer, decrypt: h.decrypt, first: h.chosen, try: h.replay}
	winner := race.rescue(ctx)
	if winner == nil {
		if h.chosen.listening() {
			diagnoser.Prepare(h.subject())
		}
		return contactsOf(race.culprits()...)
	}
	race.conclude(winner)
	h.chosen = winner
	return nil
}

// replay is the search's work on one candidate.
func (h *Handshake) replay(ctx context.Context, c *candidate) {
	if !c.connected {
		h.selection.dial(ctx, c)
		if !c.connected {
			return
		}
		c.listen(func() {})
		h.greet(ctx, c)
	}
	c.awaitVerdict(ctx)
	h.insistOnVerdict(ctx, c)
	if c.seen == nil && (h.mistrust || c.needsProof()) && c.symptom().Cause == "" {
		c.seen = c.probe.Wait(ctx) // Failing open is of no use where only a verified address will do.
	}
}

// helloTimeout ends the wait for a hello. The bytes so far, and all later ones, are then just relayed.
const helloTimeout = 10 * time.Second

// An Opening is what a client has sent since its CONNECT.
type Opening struct {
	Sent []byte
	// Hello is nil unless Sent starts with one. Spec shapes a probe after it.
	Hello *inspect.Hello
	Spec  inspect.Probe
	// EarlyData says that a request may have come with the hello.
	EarlyData bool
}

// ReadHello reads both sides at once, until the client has sent a hello, or either has sent something else.
func (h *Handshake) ReadHello() Opening {
	h.client.SetReadDeadline(time.Now().Add(helloTimeout))
	if c := h.chosen; c != nil {
		c.listen(func() { h.cutHelloShort(len(c.first) > 0) })
	}
	buffer := flights.Get().(*[flightSize]byte)
	defer flights.Put(buffer)
	hello, err := inspect.ParseHello(h.opening.Sent)
	for errors.Is(err, inspect.ErrShortHello) {
		var n int
		n, err = h.client.Read(buffer[:])
		if n > 0 {
			h.opening.Sent = append(h.opening.Sent, buffer[:n]...)
			hello, err = inspect.ParseHello(h.opening.Sent)
		}
	}
	h.waiting.Lock()
	h.helloOver = true
	h.waiting.Unlock()
	h.client.SetReadDeadline(time.Time{})
	if err == nil {
		h.noteHello(hello)
	} else if h.chosen != nil {
		h.selection.config.Prober.NoHello(h.selection.path, h.chosen.address)
	}
	return h.opening
}

// cutHelloShort ends the wait when the server speaks first. If it only hung up,
// a hello that is on its way can still be taken elsewhere.
func (h *Handshake) cutHelloShort(spoke bool) {
	h.waiting.Lock()
	defer h.waiting.Unlock()
	if h.helloOver {
		return
	}
	deadline := time.Now()
	if !spoke {
		deadline = deadline.Add(helloStagger)
	}
	h.client.SetReadDeadline(deadline)
}

// noteHello shapes the probe after the hello, and sees whether the client may be steered.
func (h *Handshake) noteHello(hello inspect.Hello) {
	o, sel := &h.opening, h.selection
	o.Hello = &hello
	o.Spec = inspect.Probe{Name: sel.path.Target.Host, NoSNI: hello.ServerName == "", ALPN: hello.ALPN, PostQuantum: hello.PostQuantum}
	if name, err := hostname.Normalize(hello.ServerName); err == nil {
		o.Spec.Name = name
	} else if !o.Spec.NoSNI {
		o.Spec.Name = strings.ToLower(hello.ServerName)
	}
	// A ChangeCipherSpec may follow a hello harmlessly. Anything else may be a request.
	behind := o.Sent[hello.Size:]
	o.EarlyData = hello.EarlyData || len(behind) > 0 && !slices.Equal(behind, []byte{tlswire.ChangeCipherSpec, 3, 3, 0, 1, 1})
	switch {
	case sel.noSteerReason != "":
	case o.Spec.Name != sel.path.Target.Host:
		sel.noSteerReason = inspect.ObstacleOtherSNI
	case o.EarlyData:
		sel.noSteerReason = inspect.ObstacleEarlyData
	}
}

// slowConnects holds the look-ups and TCP handshakes that are under way, of which those that have outlasted [Silence] are slow.
// A client that gives up on one shows no sign of that, since it is not read from yet.
type slowConnects struct {
	mu      sync.Mutex
	running map[*Handshake]runningConnect
}

type runningConnect struct {
	began  time.Time
	cancel context.CancelFunc
}

// GiveUp is for a caller whose clients have finished. It fails the slow
// connects now, so that their findings come at once, and count as pending till then.
func (s *Steerer) GiveUp() {
	s.slow.mu.Lock()
	defer s.slow.mu.Unlock()
	for h, connect := range s.slow.running {
		if s.config.Now().Sub(connect.began) < Silence {
			continue
		}
		if h.reported == nil {
			h.reported = s.config.Diagnoser.Expect()
		}
		connect.cancel()
	}
}

// watch returns a context that GiveUp can end once the connect is slow. The caller must call done.
func (s *slowConnects) watch(ctx context.Context, h *Handshake, began time.Time) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[h] = runningConnect{began, cancel}
	return ctx, func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, h)
	}
}
