package resume

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
)

// A small reply is held back until it is whole. If it breaks, the request can
// then be sent again even though each answer differs, as tokens and listings do.
const (
	smallReply = 256 << 10
	holdTime   = 100 * time.Millisecond
)

// A body passes a reply on as it comes, and carries on over a new connection when its own breaks.
type body struct {
	x *exchange
	// reply is the head that the client gets.
	reply *Reply
	at    cursor

	held    []byte        // read ahead of the client
	late    chan lateRead // a read that outlasted the hold
	claimed int64         // of the budget, for held

	remedy inspect.Remedy // how the current attempt began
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
	b := &body{x: x, reply: reply, at: cursor{first: x.attempt.reply, length: reply.ContentLength}}
	b.at.given.tailSize = overlapOf(b.at.first)
	if !http1.HasBody(x.call.Method, reply.StatusCode) {
		b.at.length = 0
	}
	return b
}

// stream gives reply its body. It fails if the reply broke while it was held.
func (x *exchange) stream(reply *Reply) error {
	b := x.newBody(reply)
	if x.repeatable() && b.worthHolding() {
		if err := b.hold(); err != nil {
			x.config.Budget.Add(-b.claimed)
			return err
		}
	}
	reply.Body, reply.AtHand = b, b.whole()
	return nil
}

// worthHolding is false for a small reply that keeps breaking, if a Range could make progress instead.
func (b *body) worthHolding() bool {
	if b.x.retries.fruitless-b.x.busyWaits > repeatsBeforeRange {
		b.at.brokenRepeats = len(b.x.faults) - 1
		if _, ranged := b.at.rest(b.x.call.Request); ranged {
			return false
		}
	}
	if b.at.length <= 0 || b.at.length > smallReply || !b.x.config.Budget.Take(b.at.length, budget.Most) {
		return false
	}
	b.claimed = b.at.length
	return true
}

func (b *body) hold() error {
	buffer, a := make([]byte, b.at.length), b.x.attempt
	if a.slot.Conn.AtHand(b.at.length) {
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

func (b *body) whole() bool { return int64(len(b.held)) == b.at.length }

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
	if b.at.length >= 0 && b.at.given.length+int64(n) > b.at.length {
		b.err = errGaveUp // A range with no length of its own ran over.
		return 0, b.err
	}
	b.at.given.add(p[:n])
	b.x.recovered(b.remedy)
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
		n, b.broken = b.x.attempt.readBody(p, endless)
	}
	if b.adoptSpare() {
		return 0
	}
	return n
}

func (b *body) ended() bool { return errors.Is(b.broken, io.EOF) && b.at.given.length >= b.at.length }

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
	case b.at.given.length == b.at.length && len(b.at.first.Trailer) == 0 && b.x.effect != effectStream:
		b.x.settle("", 0)
		return io.EOF // Only the mark of its end was lost.
	}
	return b.resume(cause)
}

// resume starts attempts until one stands where the last broke off with cause. With no cause, the first starts at once.
func (b *body) resume(cause error) error {
	b.x.offset, b.x.total = b.at.given.length, b.at.length
	b.countBrokenRepeat(cause)
	return b.x.fail(b.x.persist(cause, func() (err error) {
		if !b.fetchAhead() {
			b.remedy, err = b.at.refetch(b.x)
			b.countBrokenRepeat(err)
		}
		return err
	}))
}

func (b *body) countBrokenRepeat(cause error) {
	if _, refused := errors.AsType[*mismatch](cause); cause != nil && !refused && b.remedy == inspect.RemedyRepeat && b.x.retries.fruitless > 0 {
		b.at.brokenRepeats++
	}
}

func (b *body) finish() error {
	if b.x.attempt != nil {
		b.reply.Trailer = b.x.attempt.reply.Trailer
	}
	b.x.recovered(b.remedy)
	b.x.settle("", 0)
	if b.at.length >= 0 || !closeDelimited(b.at.first) || !b.x.attempt.slot.Conn.Unterminated() {
		return io.EOF
	}
	b.x.config.Diagnoser.ReportTransfer(b.reply.Path, inspect.Fault{
		Kind: inspect.ConnectionLost, Fate: inspect.Unknown, Inferred: true,
		Evidence: inspect.Evidence{Address: probe.AddressText(b.x.attempt.slot.Conn.Address), Cause: inspect.CauseUnterminated, Offset: b.at.given.length},
	})
	return ErrUnterminated
}

// Close releases the connection. It must not run beside a Read.
func (b *body) Close() error {
	b.stopAhead()
	if b.late != nil {
		b.x.attempt.cancel()
		<-b.late
		b.late = nil
	}
	if b.at.given.length >= b.at.length && b.x.retries.fruitless == 0 { // A watch has no end but its client's leaving.
		b.x.settle("", 0)
	}
	b.x.settle(inspect.ObstacleClientLeft, 0)
	b.x.close()
	b.x.config.Budget.Add(-b.claimed)
	b.claimed, b.err = 0, http.ErrBodyReadAfterClose
	return nil
}
