package resume

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// loginLimit lets a parent that refuses one way to log in be tried with its others.
const loginLimit = 5

// An exchange is one client request and the attempts to answer it.
type exchange struct {
	healer   *Healer
	config   *Config
	route    dial.Route
	borrower *upstream.Borrower

	protocol *protocol
	call     upstream.Call
	ctx      context.Context
	effect   effect
	upload   *upload // nil for a request with no body
	// unheld says that a reply which had to be held whole has been passed on.
	unheld bool

	attempt *attempt // nil between attempts
	// sent says that there has been an attempt, and reached how far the furthest got.
	sent    bool
	reached reach
	// stallAfter starts at StallTimeout, and doubles with each stall: the origin may only be slow.
	stallAfter time.Duration
	retries    retries
	// paid counts the retries that the host's budget has paid for since the last new byte.
	paid int
	// busyWaits counts those for an origin whose first reply, at busySince, said "not now".
	busyWaits int
	busySince time.Time

	faults []fault
	// offset is how far into a body of total bytes the next fault strikes.
	offset, total int64
	// wantsHTTP1 says that the origin has refused HTTP/2 for the request.
	wantsHTTP1 bool
	// layer is where a registry's upload has moved to. It is nil until that has happened.
	layer *layerUpload
}

func newExchange(t *Transport, call upstream.Call) *exchange {
	config := &t.Healer.config
	x := &exchange{
		healer: t.Healer, config: config, route: t.Route, borrower: t.Borrower, call: call, ctx: call.Context(),
		stallAfter: config.StallTimeout, retries: retries{limit: config.RetryTime},
	}
	x.protocol = protocolOf(x)
	x.effect, x.upload = x.protocol.effect, newUpload(call.Request, x.protocol.effect, config.Budget)
	return x
}

// beside returns an exchange for the same read, with attempts and retries of its own, for another goroutine.
func (x *exchange) beside(ctx context.Context, borrower *upstream.Borrower) *exchange {
	return &exchange{
		healer: x.healer, config: x.config, route: x.route, borrower: borrower, protocol: x.protocol, call: x.call, ctx: ctx, effect: x.effect,
		upload: x.upload, sent: true, stallAfter: x.config.StallTimeout, retries: retries{limit: x.config.RetryTime},
	}
}

func (x *exchange) pathOf(c *upstream.Conn) dial.Path { return x.route.Via(c.Parent) }

func (x *exchange) situation(r reach) situation {
	lost, _ := x.upload.state()
	return situation{effect: x.effect, reach: r, lost: lost || x.unheld}
}

// repeatable reports whether the request may be sent again however far it got.
func (x *exchange) repeatable() bool {
	return !x.config.ObserveOnly && x.effect == effectNone && x.situation(reachedWhole).obstacle() == ""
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
		x.attempt, err = x.start(req, offset, need, x.patience(-1))
		x.sent = x.sent || x.attempt != nil
		if err != nil {
			return err
		}
		slot, reply := x.attempt.slot, x.attempt.reply
		if slot.Conn.ParentLogin == nil {
			return nil
		}
		if reply.StatusCode != http.StatusProxyAuthRequired {
			slot.Conn.ParentLogin.Accepted()
			return nil
		}
		// The parent has refused it, so it has had no effect.
		retry, refusal := slot.Conn.ParentLogin.Refused(reply)
		if retry == parent.OnSameConnection {
			need = upstream.Own
			_, _ = io.CopyN(io.Discard, x.attempt, smallReply) // Only the connection's reuse depends on it.
		} else {
			need = upstream.New
			slot.Conn.Retire()
		}
		x.endAttempt()
		x.sent = x.reached != reachedNothing
		if logins == loginLimit || retry == parent.Nowhere || x.situation(reachedNothing).lost {
			path := x.pathOf(slot.Conn)
			found := x.config.Diagnoser.FaultOf(path, probe.Contact{Symptom: dial.SymptomOf(refusal, true)})
			return &probe.Failure{Path: path, Fault: found, Challenges: dial.ChallengesOf(refusal)}
		}
	}
}

// start sends req, and waits for the head of its reply. The attempt is nil if no connection could be had.
func (x *exchange) start(req *http.Request, offset int64, need upstream.Need, p patience) (*attempt, error) {
	slot, err := x.borrower.Acquire(x.ctx, need)
	if err != nil {
		return nil, err
	}
	// An attempt that takes another's place outlives the exchange that has made it, and ends with the client's request.
	own, cancel := context.WithCancel(x.call.Context())
	a := &attempt{slot: slot, cancel: cancel, timeout: x.stallAfter}
	if x.ctx != x.call.Context() {
		a.detach = context.AfterFunc(x.ctx, cancel)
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

func (x *exchange) close() {
	x.endAttempt()
	x.upload.forget()
}
