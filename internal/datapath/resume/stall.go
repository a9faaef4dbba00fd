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

// A stallWatch runs beside a read that waits. While its timer's function runs, that
// has the body's state to itself, except for the waiting attempt's own.
type stallWatch struct {
	timer *time.Timer
	armed bool
	// since is when the read began to wait, in a body of known length.
	since time.Time
	// readEnded tells the function that the read is over, and it answers on outcome.
	readEnded chan struct{}
	outcome   chan standIn
}

// A standIn is what came of the tries beside a stalled attempt.
type standIn struct {
	tried bool
	// attempt has brought data, and takes the stalled one's place. It is nil if none has.
	attempt *attempt
	remedy  inspect.Remedy
	data    []byte
	// refusal is why the transfer must end.
	refusal *mismatch
}

func (b *body) watchForStall() {
	w := &b.stall
	w.armed = b.patience(b.length) != endless
	if b.length > 0 {
		w.since = time.Now()
	}
	switch {
	case !w.armed:
	case w.timer == nil:
		w.readEnded, w.outcome = make(chan struct{}), make(chan standIn)
		w.timer = time.AfterFunc(b.StallTimeout, b.raceStalled)
	default:
		w.timer.Reset(b.StallTimeout)
	}
}

// adoptStandIn ends the watch, and reports whether what the read has brought is void.
func (b *body) adoptStandIn() bool {
	w := &b.stall
	var s standIn
	if w.armed && !w.timer.Stop() {
		w.readEnded <- struct{}{}
		s = <-w.outcome
	}
	gaveUp := b.broken != nil && b.ctx.Err() != nil && (s.tried || b.length > 0 && time.Since(w.since) >= hungAfter)
	if s.attempt == nil && s.refusal == nil && !gaveUp {
		return false
	}
	b.addFault(b.attempt, inspect.Symptom{Cause: inspect.CauseSilent}, b.given.length, b.length)
	b.retries.fruitless++
	b.attempt.slot.Retire()
	b.endAttempt()
	b.attempt, b.remedy, b.held, b.broken = s.attempt, s.remedy, s.data, nil
	if s.refusal != nil {
		b.broken = s.refusal
	} else if s.attempt == nil {
		b.broken = b.ctx.Err()
	}
	return true
}

func (b *body) raceStalled() {
	ctx, cancel := context.WithCancel(b.ctx)
	stalled, over := b.attempt, make(chan struct{})
	go func() {
		<-b.stall.readEnded
		cancel()
		close(over)
	}()
	s := b.findStandIn(ctx, stalled)
	if s.attempt != nil || s.refusal != nil {
		stalled.giveUp()
	}
	<-over
	b.stall.outcome <- s
}

// findStandIn tries, ever more patiently, until ctx ends or RetryTime has passed. Waiting on is always left.
func (b *body) findStandIn(ctx context.Context, stalled *attempt) (s standIn) {
	for b.patience(b.length) == midRecord && !stalled.stuck() {
		if !sleep(ctx, b.StallTimeout/2) {
			return s
		}
	}
	s.tried = true
	b.Diagnoser.DropsLargePackets(b.pathOf(stalled.slot.Conn), stalled.slot.Address)
	defer func(usual time.Duration) { b.stallAfter = usual }(b.stallAfter)
	for began, pause := time.Now(), firstPause; ; pause *= 2 {
		b.stallAfter *= 2
		a, remedy, err := b.refetch(ctx)
		if err == nil {
			s.data, err = firstBytes(ctx, a)
		}
		if err == nil {
			s.attempt, s.remedy = a, remedy
			return s
		}
		a.end()
		if refusal, ok := errors.AsType[*mismatch](err); ok && !refusal.passing() {
			if stalled.stuck() { // The path works, so the rest of that record will never come.
				s.refusal = refusal
			}
			return s
		}
		if time.Since(began) > max(b.RetryTime, retryLimit*b.StallTimeout) || !sleep(ctx, pause) {
			return s
		}
	}
}

// firstBytes waits until a brings data or the body's end. If it returns no error, ctx has no more hold on a.
func firstBytes(ctx context.Context, a *attempt) ([]byte, error) {
	stop := context.AfterFunc(ctx, a.cancel)
	data := make([]byte, budget.SmallBuffer)
	n, err := a.readBody(data, limited)
	switch {
	case !stop() || ctx.Err() != nil:
		return nil, ctx.Err()
	case n > 0 || errors.Is(err, io.EOF):
		return data[:n], nil
	}
	return nil, err
}
