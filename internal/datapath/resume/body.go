package resume

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
)

// A small reply is held back until it is whole. If it breaks, the request can
// then be sent again even though each answer differs, as tokens and listings do.
const (
	smallReply = 256 << 10
	holdTime   = 100 * time.Millisecond
)

// A body passes a reply on as it comes, and carries on over a new connection when its own breaks.
type body struct {
	*exchange
	// reply is the head that the client gets, and first the origin's.
	reply  *Reply
	first  *http.Response
	length int64 // -1 if unknown

	held    []byte        // read ahead of the client
	late    chan lateRead // a read that outlasted the hold
	claimed int64         // of the budget, for held

	given  prefix
	remedy inspect.Remedy // how the current attempt began
	ways   refetchState
	stall  stallWatch
	ahead  *ahead // nil unless the rest is being fetched in pieces
	broken error  // ended the current attempt, after the bytes in hand
	err    error  // final
}

type lateRead struct {
	data []byte
	err  error
}

func (x *exchange) newBody(reply *Reply) *body {
	b := &body{exchange: x, reply: reply, first: x.attempt.reply, length: reply.ContentLength}
	b.given.tailSize = overlapOf(b.first)
	if !http1.HasBody(x.call.Method, reply.StatusCode) {
		b.length = 0
	}
	return b
}

// stream gives reply its body. It fails if the reply broke while it was held.
func (x *exchange) stream(reply *Reply) error {
	b := x.newBody(reply)
	if x.repeatable() && b.worthHolding() {
		if err := b.hold(); err != nil {
			x.Budget.Add(-b.claimed)
			return err
		}
	}
	reply.Body, reply.AtHand = b, b.whole()
	return nil
}

// worthHolding is false for a small reply that keeps breaking, if a Range could make progress instead.
func (b *body) worthHolding() bool {
	if b.retries.fruitless > repeatsBeforeRange {
		b.ways.brokenRepeats = len(b.faults) - 1
		if _, ranged := b.rest(); ranged {
			return false
		}
	}
	if b.length <= 0 || b.length > smallReply || !b.Budget.Take(b.length, budget.Most) {
		return false
	}
	b.claimed = b.length
	return true
}

func (b *body) hold() error {
	buffer, a := make([]byte, b.length), b.attempt
	if a.slot.AtHand(b.length) {
		n, err := a.readBody(buffer, endless)
		b.held, b.broken = buffer[:n], err
	}
	if b.whole() {
		return nil
	}
	reads := make(chan lateRead, 1)
	timeout := time.NewTimer(holdTime)
	defer timeout.Stop()
	for b.broken == nil && !b.whole() {
		go func(room []byte) {
			n, err := a.readBody(room, endless)
			reads <- lateRead{room[:n], err}
		}(buffer[len(b.held):])
		select {
		case read := <-reads:
			b.held, b.broken = buffer[:len(b.held)+len(read.data)], read.err
		case <-timeout.C:
			b.late = reads
			return nil
		}
	}
	if b.whole() {
		return nil
	}
	return b.broken
}

func (b *body) whole() bool { return int64(len(b.held)) == b.length }

// Read returns io.EOF with the last bytes where it can.
func (b *body) Read(p []byte) (n int, err error) {
	for n == 0 && b.err == nil && len(p) > 0 {
		switch {
		case len(b.held) > 0:
			n = copy(p, b.held)
			b.held = b.held[n:]
		case b.ahead != nil:
			n, b.err = b.receivePiece(p)
		case b.late != nil || b.broken == nil:
			n = b.receive(p)
		default:
			b.err = b.carryOn()
		}
	}
	if n == 0 {
		return 0, b.err
	}
	if b.length >= 0 && b.given.length+int64(n) > b.length {
		b.err = errGaveUp // A range with no length of its own ran over.
		return 0, b.err
	}
	b.given.add(p[:n])
	b.recovered(b.remedy)
	if len(b.held) == 0 && b.ended() {
		b.err = b.carryOn()
	}
	return n, b.err
}

// receive waits for the origin. It puts what comes into p or into held, and returns how much is in p.
func (b *body) receive(p []byte) (n int) {
	b.watchForStall()
	if b.late != nil {
		read := <-b.late
		b.held, b.broken, b.late = read.data, read.err, nil
	} else {
		n, b.broken = b.attempt.readBody(p, endless)
	}
	if b.adoptStandIn() {
		return 0
	}
	return n
}

func (b *body) ended() bool { return errors.Is(b.broken, io.EOF) && b.given.length >= b.length }

// carryOn decides what the end of an attempt means. It returns nil if another has taken over.
func (b *body) carryOn() error {
	if b.ended() {
		return b.finish()
	}
	cause := b.broken
	b.broken = nil
	switch {
	case errors.Is(cause, io.EOF):
		cause = io.ErrUnexpectedEOF
	case b.given.length == b.length && len(b.first.Trailer) == 0 && b.effect != effectStream:
		b.settle("", "")
		return io.EOF // Only the mark of its end was lost.
	}
	return b.resume(cause)
}

// resume starts attempts until one stands where the last broke off with cause.
func (b *body) resume(cause error) error {
	for cause != nil {
		if _, refused := errors.AsType[*mismatch](cause); !refused && b.remedy == inspect.RemedyRepeat && b.retries.fruitless > 0 {
			b.ways.brokenRepeats++
		}
		if err := b.recover(cause, b.given.length, b.length); err != nil {
			return err
		}
		if b.fetchAhead() {
			return nil
		}
		b.attempt, b.remedy, cause = b.refetch(b.ctx)
	}
	return nil
}

func (b *body) finish() error {
	if b.attempt != nil {
		b.reply.Trailer = b.attempt.reply.Trailer
	}
	b.recovered(b.remedy)
	b.settle("", "")
	if b.length >= 0 || !closeDelimited(b.first) || !b.attempt.slot.Unterminated() {
		return io.EOF
	}
	b.Diagnoser.ReportTransfer(b.reply.Path, inspect.Finding{
		Kind: inspect.ConnectionLost, Severity: inspect.Warning, Confidence: inspect.Probable,
		Evidence: inspect.Evidence{Address: diagnose.AddressText(b.attempt.slot.Address), Cause: inspect.CauseUnterminated, Offset: b.given.length},
	})
	return ErrUnterminated
}

// Close releases the connection. It must not run beside a Read.
func (b *body) Close() error {
	b.stopAhead()
	if b.late != nil {
		b.attempt.cancel()
		<-b.late
		b.late = nil
	}
	if b.given.length >= b.length && b.retries.fruitless == 0 { // A watch has no end but its client's leaving.
		b.settle("", "")
	}
	b.settle(inspect.ObstacleClientLeft, "")
	b.close()
	b.Budget.Add(-b.claimed)
	b.claimed, b.err = 0, http.ErrBodyReadAfterClose
	return nil
}
