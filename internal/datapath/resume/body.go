package resume

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A small reply is held back until it is whole. If it breaks, the request can
// then be sent again even though each answer differs, as tokens and listings do.
const (
	holdLimit = 256 << 10
	holdTime  = 100 * time.Millisecond
)

// A Body is a reply's body that carries on, over a new connection, when its own breaks.
type Body struct {
	*exchange
	// reply is the head that the client gets, and first the origin's, which its caller does not edit.
	reply, first *http.Response
	length       int64 // -1 if unknown
	address      string

	held []byte        // read ahead of the client
	late chan lateRead // a read that outlasted the hold

	given        prefix
	remedy       inspect.Remedy // how the current attempt began
	rangeRefused bool
	byDate       bool  // Last-Modified has had to serve as the validator
	quietAt      int64 // where the last repeat fell silent
	broken       error // ended the current attempt, after the bytes in hand
	err          error // final
	unterminated bool
}

type lateRead struct {
	data []byte
	err  error
}

// newBody wraps the reply of x's attempt. It fails if the reply broke while it was held.
func newBody(x *exchange) (*Body, error) {
	first := x.attempt.reply
	x.stream = x.stream || streams(first.Header)
	b := &Body{exchange: x, first: first, length: first.ContentLength, address: x.attempt.link.Address}
	if x.request.Method == http.MethodHead || first.StatusCode == http.StatusNoContent || first.StatusCode == http.StatusNotModified {
		b.length = 0
	}
	if !x.repeatable() {
		x.upload.keepNoMore()
	} else if b.worthHolding() {
		if err := b.hold(); err != nil {
			return nil, err
		}
	}
	reply := *first
	reply.Header, reply.Body = first.Header.Clone(), b
	b.reply = &reply
	return b, nil
}

// worthHolding is false for a small reply that keeps breaking, if a Range could make progress instead.
func (b *Body) worthHolding() bool {
	if b.retries > repeatsBeforeRange {
		if _, ranged := b.rest(); ranged {
			return false
		}
	}
	return b.length > 0 && b.length <= holdLimit
}

func (b *Body) hold() error {
	buffer, a := make([]byte, b.length), b.attempt
	if a.link.AtHand(b.length) {
		n, err := a.reply.Body.Read(buffer)
		if b.held, b.broken = buffer[:n], err; b.Whole() {
			return nil
		}
	}
	reads := make(chan lateRead, 1)
	timeout := time.NewTimer(holdTime)
	defer timeout.Stop()
	for b.broken == nil && !b.Whole() {
		go func(room []byte) {
			n, err := a.readBody(room, limited)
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
	if b.Whole() {
		return nil
	}
	return b.broken
}

// Whole reports, before the first Read, whether all of the body is at hand.
func (b *Body) Whole() bool { return int64(len(b.held)) == b.length }

// Address returns the IP address that answered, or "" behind a parent proxy.
func (b *Body) Address() string { return b.address }

// CloseDelimited reports whether only the end of the connection ends the body.
func (b *Body) CloseDelimited() bool { return b.length < 0 && closeDelimited(b.first) }

// Unterminated reports, after the last Read, whether such a body ended with no close_notify, and so may not be whole.
func (b *Body) Unterminated() bool { return b.unterminated }

func (b *Body) Read(p []byte) (n int, err error) {
	for n == 0 && b.err == nil && len(p) > 0 {
		switch {
		case len(b.held) > 0:
			n = copy(p, b.held)
			b.held = b.held[n:]
		case b.late != nil:
			read := <-b.late
			b.held, b.broken, b.late = read.data, read.err, nil
		case b.broken == nil:
			n, b.broken = b.attempt.readBody(p, b.patience(b.length))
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
	b.settle(b.remedy, "", "")
	return n, nil
}

// carryOn decides what the end of an attempt means. It returns nil if another has taken over.
func (b *Body) carryOn() error {
	cause := b.broken
	b.broken = nil
	ended := errors.Is(cause, io.EOF)
	switch {
	case ended && b.given.length >= b.length:
		b.finish()
		return io.EOF
	case ended:
		cause = io.ErrUnexpectedEOF
	case b.given.length == b.length && len(b.first.Trailer) == 0 && !b.stream:
		return io.EOF // Only the mark of its end was lost.
	}
	return b.resume(cause)
}

func (b *Body) finish() {
	if trailer := b.attempt.reply.Trailer; len(trailer) > 0 {
		b.reply.Trailer = trailer
	}
	b.settle(b.remedy, "", "")
	if b.unterminated = b.CloseDelimited() && b.attempt.link.Unterminated(); b.unterminated {
		b.Report(inspect.Finding{
			Kind: inspect.ConnectionLost, Severity: inspect.Warning, Confidence: inspect.Probable,
			Evidence: inspect.Evidence{Address: b.attempt.link.Address, Cause: inspect.CauseUnterminated, Offset: b.given.length},
		})
	}
}

// Close releases the link. It must not run beside a Read.
func (b *Body) Close() error {
	if b.late != nil {
		b.attempt.cancel()
		<-b.late
		b.late = nil
	}
	b.settle("", inspect.ObstacleClientLeft, "")
	b.close()
	if b.err == nil {
		b.err = http.ErrBodyReadAfterClose
	}
	return nil
}
