package resume

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// loginLimit lets a parent that refuses one way to log in be tried with its others.
const loginLimit = 5

// An exchange is one client request and the attempts to answer it.
type exchange struct {
	*Transport
	call   upstream.Call
	ctx    context.Context
	effect effect
	upload *upload // nil for a request with no body
	// unheld says that a reply which had to be held whole has been passed on.
	unheld bool

	attempt *attempt // nil between attempts
	// sent says that there has been an attempt, and reached how far the furthest got.
	sent    bool
	reached reach
	// stallAfter starts at StallTimeout, and doubles with each stall: the origin may only be slow.
	stallAfter time.Duration
	retries    retries
	faults     []fault
	// layer is where a registry's upload has moved to. It is nil until that has happened.
	layer *layerUpload
}

func newExchange(t *Transport, call upstream.Call) *exchange {
	x := &exchange{Transport: t, call: call, ctx: call.Context(), stallAfter: t.StallTimeout, retries: retries{limit: t.RetryTime}}
	x.effect = classify(call.Request)
	x.upload = newUpload(call.Request, x.effect, t.Budget)
	return x
}

func (x *exchange) pathOf(c *upstream.Conn) dial.Path { return x.Route.Via(c.Parent) }

func (x *exchange) situation(r reach) situation {
	lost, _ := x.upload.state()
	return situation{effect: x.effect, reach: r, lost: lost || x.unheld}
}

// repeatable reports whether the request may be sent again however far it got.
func (x *exchange) repeatable() bool {
	return !x.ObserveOnly && x.effect.reads() && x.situation(reachedWhole).obstacle() == ""
}

// patience is for waiting on a body of that length, or with -1 on anything else.
func (x *exchange) patience(length int64) patience {
	switch {
	case !x.repeatable():
		return endless
	case length < 0:
		return midRecord
	}
	return limited
}

// send makes req, with the client's body from offset on, the current attempt, and waits for the head of its reply.
func (x *exchange) send(req *http.Request, offset int64, need upstream.Need) (err error) {
	for logins := 1; ; logins++ {
		x.attempt, err = x.start(x.ctx, req, offset, need, x.patience(-1))
		x.sent = x.sent || x.attempt != nil
		if err != nil {
			return err
		}
		slot, reply := x.attempt.slot, x.attempt.reply
		if slot.Forwarder == nil {
			return nil
		}
		if reply.StatusCode != http.StatusProxyAuthRequired {
			slot.Forwarder.Accepted()
			return nil
		}
		// The parent has refused it, so it has had no effect.
		retry, refusal := slot.Forwarder.Refused(reply)
		if retry == parent.OnSameConnection {
			need = upstream.Own
			_, _ = io.CopyN(io.Discard, x.attempt, smallReply) // Only the connection's reuse depends on it.
		} else {
			need = upstream.New
			slot.Retire()
		}
		x.endAttempt()
		x.sent = x.reached != reachedNothing
		if logins == loginLimit || retry == parent.Nowhere || x.situation(reachedNothing).lost {
			path := x.pathOf(slot.Conn)
			found := x.Diagnoser.Finding(path, diagnose.Attempt{Symptom: dial.SymptomOf(refusal, true)})
			return &diagnose.Failure{Path: path, Finding: found, Challenges: dial.ChallengesOf(refusal)}
		}
	}
}

// start sends req, until ctx ends or the head of its reply has come. The attempt is nil if no connection could be had.
func (x *exchange) start(ctx context.Context, req *http.Request, offset int64, need upstream.Need, p patience) (*attempt, error) {
	slot, err := x.Lease.Acquire(ctx, need)
	if err != nil {
		return nil, err
	}
	own, cancel := context.WithCancel(x.ctx)
	a := &attempt{slot: slot, cancel: cancel, timeout: x.stallAfter}
	if ctx != x.ctx {
		defer context.AfterFunc(ctx, cancel)()
	}
	call := x.call
	call.Request = req.WithContext(own)
	if req.Body != nil {
		call.Body = x.upload.start(offset)
	}
	return a, a.send(call, p)
}

func (x *exchange) endAttempt() {
	x.attempt.end()
	x.attempt = nil
}

// recover deals with what ended the attempt, offset bytes into a body of total.
// It returns nil when it is time for the next one.
func (x *exchange) recover(cause error, offset, total int64) error {
	if _, broken := x.upload.state(); broken || x.ctx.Err() != nil {
		x.settle(inspect.ObstacleClientLeft, "")
		return errGaveUp
	}
	if refusal, ok := errors.AsType[*mismatch](cause); ok {
		return x.recoverFromRefusal(refusal)
	}
	var obstacle inspect.Obstacle
	place, pause := int64(nowhere), firstPause
	if x.attempt != nil {
		place, obstacle = x.noteFault(cause, offset, total)
	} else {
		obstacle = x.noteDialFault(cause)
	}
	if place == nowhere && x.sent {
		pause = outagePause
	}
	if obstacle == "" {
		obstacle = x.pause(place, pause)
	}
	if obstacle == "" {
		return nil
	}
	x.settle(obstacle, "")
	return x.finalError(cause, obstacle)
}

func (x *exchange) recoverFromRefusal(refusal *mismatch) error {
	x.endAttempt()
	if refusal.passing() && x.pause(nowhere, firstPause) == "" {
		return nil
	}
	x.settle(refusal.obstacle, refusal.detail())
	return errGaveUp
}

func (x *exchange) finalError(cause error, obstacle inspect.Obstacle) error {
	_, unreachable := errors.AsType[*diagnose.Failure](cause)
	switch {
	case !x.sent:
		return cause
	case obstacle == inspect.ObstacleNeedsTunnel && requiresHTTP1(cause):
		return errors.Join(ErrNeedsTunnel, ErrHTTP1Required)
	case obstacle == inspect.ObstacleNeedsTunnel:
		return ErrNeedsTunnel
	case unreachable:
		return ErrUnreachable
	}
	return errGaveUp
}

// pause waits before a retry, unless there is to be none.
func (x *exchange) pause(place int64, first time.Duration) inspect.Obstacle {
	pauses, obstacle := x.retries.next(time.Now(), place)
	if pause := time.Duration(pauses) * first; pause > 0 && !sleep(x.ctx, pause/2+rand.N(pause)) {
		return inspect.ObstacleClientLeft
	}
	return obstacle
}

// sleep reports whether ctx has lasted so long.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (x *exchange) close() {
	x.endAttempt()
	x.upload.forget()
}
