package resume

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// An origin that falls silent inside a body may be cut off, or only slow. So its
// connection stays open while another is tried beside it, and the first to bring a byte wins.

// hungAfter is how long a body must have been silent for its client's leaving to be the silence's doing.
const hungAfter = 2 * time.Second

// A stallWatch runs beside a read that waits. Its timer's function shares nothing with the body but the waiting attempt.
type stallWatch struct {
	timer *time.Timer
	armed bool
	// since is when the read began to wait, in a body of known length.
	since time.Time
	// race is set before the timer is. The function is told on readEnded that the read is over, and answers on outcome.
	race      race
	readEnded chan struct{}
	outcome   chan spare
}

// A race is a second way to the rest of a body, with an exchange and a copy of the cursor to itself.
type race struct {
	x        *exchange
	at       cursor
	stalled  *attempt
	patience patience
}

// A spare is what came of the tries beside a stalled attempt.
type spare struct {
	tried bool
	// attempt has brought data, and takes the stalled one's place. It is nil if none has.
	attempt *attempt
	remedy  inspect.Remedy
	data    []byte
	// refusal is why the transfer must end.
	refusal *mismatch
}

func (b *body) watchForStall() {
	w, x := &b.stall, b.x
	w.race.at, w.race.stalled, w.race.patience = b.at, x.attempt, x.patience(b.at.length)
	if w.armed = w.race.patience != endless; b.at.length > 0 {
		w.since = time.Now()
	}
	switch {
	case !w.armed:
	case w.timer == nil:
		w.race.x, w.readEnded, w.outcome = x.beside(x.ctx, x.borrower), make(chan struct{}), make(chan spare)
		w.timer = time.AfterFunc(x.config.StallTimeout, w.run)
	default:
		w.timer.Reset(x.config.StallTimeout)
	}
}

// adoptSpare ends the watch, and reports whether what the read has brought is void.
func (b *body) adoptSpare() bool {
	w, x := &b.stall, b.x
	var s spare
	if w.armed && !w.timer.Stop() {
		w.readEnded <- struct{}{}
		s = <-w.outcome
	}
	gaveUp := b.broken != nil && x.ctx.Err() != nil && (s.tried || b.at.length > 0 && time.Since(w.since) >= hungAfter)
	if s.attempt == nil && s.refusal == nil && !gaveUp {
		return false
	}
	x.offset, x.total = b.at.given.length, b.at.length
	x.addFault(x.attempt, inspect.Symptom{Cause: inspect.CauseSilent})
	x.retries.fruitless++
	x.attempt.slot.Conn.Retire()
	x.endAttempt()
	x.attempt, b.remedy, b.held, b.broken = s.attempt, s.remedy, s.data, nil
	if s.refusal != nil {
		b.broken = s.refusal
	} else if s.attempt == nil {
		b.broken = x.ctx.Err()
	}
	return true
}

func (w *stallWatch) run() {
	r, over := w.race, make(chan struct{})
	ctx, cancel := context.WithCancel(r.x.ctx)
	go func() {
		<-w.readEnded
		cancel()
		close(over)
	}()
	r.x = r.x.beside(ctx, r.x.borrower)
	s := r.findSpare()
	if s.attempt != nil || s.refusal != nil {
		r.stalled.giveUp()
	}
	<-over
	w.outcome <- s
}

// findSpare tries, ever more patiently, until the read ends or the policy gives up. Waiting on is always left.
func (r *race) findSpare() (s spare) {
	x := r.x
	for r.patience == midRecord && !r.stalled.stuck() {
		if !sleep(x.ctx, x.config.StallTimeout/2) {
			return s
		}
	}
	x.config.Diagnoser.DropsLargePackets(x.pathOf(r.stalled.slot.Conn), r.stalled.slot.Conn.Address)
	s.tried, x.stallAfter = true, 2*x.stallAfter
	gaveUp := x.persist(nil, func() (err error) {
		if s.remedy, err = r.at.refetch(x); err == nil {
			s.data, err = firstBytes(x.attempt)
		}
		return err
	})
	if gaveUp == nil && x.attempt.detach() {
		s.attempt = x.attempt
		return s
	}
	x.endAttempt()
	if gaveUp != nil && r.stalled.stuck() { // If the path works, the rest of that record will never come.
		if refusal, ok := errors.AsType[*mismatch](gaveUp.cause); ok && !refusal.passing {
			s.refusal = refusal
		}
	}
	s.data = nil
	return s
}

// firstBytes waits until a brings data or the body's end.
func firstBytes(a *attempt) ([]byte, error) {
	data := make([]byte, budget.SmallBuffer)
	n, err := a.readBody(data, limited)
	if n > 0 || errors.Is(err, io.EOF) {
		return data[:n], nil
	}
	return nil, err
}
