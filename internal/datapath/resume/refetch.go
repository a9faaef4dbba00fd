package resume

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// repeatsBeforeRange is how many repeats must break before a Range is tried where it is
// second best: for a small reply, and with only a date to vouch for it.
const repeatsBeforeRange = 2

// overlapSize is one TLS record, so that a link which can carry a handshake still makes progress.
const overlapSize = 16 << 10

// A refetchState is what earlier tries have shown of the ways to get the rest of a body.
type refetchState struct {
	rangeRefused, piecesRefused bool
	// brokenRepeats counts the repeats that began as the same reply, and broke before they brought a new byte.
	brokenRepeats int
	// quietAt is where the last repeat fell silent.
	quietAt int64
}

// refetch returns an attempt that stands at the first byte which the client lacks, or has failed on its way there.
// It asks for the rest with a Range if it can, and otherwise for the whole again. It gives up when ctx ends.
func (b *body) refetch(ctx context.Context) (*attempt, inspect.Remedy, error) {
	if rest, ok := b.rest(); ok {
		overlap := b.given.tail
		rest.first -= int64(len(overlap))
		a, err := b.start(ctx, withRange(b.call.Request, rest), 0, upstream.New, limited)
		switch {
		case err != nil:
			return a, "", err
		case continues(b.first, a.reply, rest):
			defer context.AfterFunc(ctx, a.cancel)()
			return a, inspect.RemedyRange, skipOverlap(a, overlap)
		case busy(a.reply.StatusCode):
			return a, "", &mismatch{inspect.ObstacleStatus, a.reply.StatusCode}
		case a.reply.StatusCode == http.StatusOK && repeats(b.first, a.reply): // It ignored the Range.
			return a, inspect.RemedyRepeat, b.skipPrefix(ctx, a)
		}
		// A signature that we do not know may cover Range. The identical request settles it.
		b.ways.rangeRefused = true
		a.end()
	}

	a, err := b.start(ctx, b.call.Request, 0, upstream.New, limited)
	switch {
	case err != nil:
		return a, "", err
	case a.reply.StatusCode != b.first.StatusCode:
		return a, "", &mismatch{inspect.ObstacleStatus, a.reply.StatusCode}
	case !repeats(b.first, a.reply):
		return a, "", &mismatch{obstacle: inspect.ObstacleChanged}
	}
	return a, inspect.RemedyRepeat, b.skipPrefix(ctx, a)
}

// rest returns the span that the client still lacks, if a Range may ask for it.
func (b *body) rest() (span, bool) {
	rest, ok := spanOf(b.first)
	rest.first += b.given.length
	validator := validatorOf(b.first.Header, rest.total)
	vouched := validator == strongETag || validator == dateValidator && b.ways.brokenRepeats >= repeatsBeforeRange
	return rest, ok && b.length > 0 && rest.first <= rest.last && vouched && !b.ways.rangeRefused && takesRange(b.call.Request)
}

// skipPrefix reads past what the client has already, and checks that it is the same.
func (b *body) skipPrefix(ctx context.Context, a *attempt) error {
	defer context.AfterFunc(ctx, a.cancel)()
	seen, buffer := b.given.empty(), b.Budget.Borrow(b.given.length)
	defer b.Budget.Return(buffer)
	var err error
	for err == nil && seen.length < b.given.length {
		var n int
		n, err = a.readBody(buffer[:min(int64(len(buffer)), b.given.length-seen.length)], limited)
		seen.add(buffer[:n])
		if !seen.leadsTo(&b.given) {
			return &mismatch{obstacle: inspect.ObstacleChanged}
		}
	}
	switch {
	case seen.length == b.given.length:
		return nil // The next read meets any error again.
	case errors.Is(err, io.EOF) && !a.slot.Unterminated():
		return &mismatch{obstacle: inspect.ObstacleChanged}
	case b.length < 0 && a.stalled.Load():
		if seen.length == b.ways.quietAt {
			return &mismatch{obstacle: inspect.ObstacleStream} // A watch, which does not tell its past again.
		}
		b.ways.quietAt = seen.length
	}
	return err
}

// overlapOf returns how much of what was delivered a Range must bring again. Only a date vouches for
// some replies, and two versions can share that.
func overlapOf(reply *http.Response) int {
	if whole, ok := spanOf(reply); ok && validatorOf(reply.Header, whole.total) == dateValidator {
		return overlapSize
	}
	return 0
}

// skipOverlap reads the start of a range, which must be the same as the bytes that were delivered from there.
func skipOverlap(a *attempt, delivered []byte) error {
	again := make([]byte, len(delivered))
	if _, err := io.ReadFull(a, again); err != nil {
		return err
	}
	if !bytes.Equal(again, delivered) {
		return &mismatch{obstacle: inspect.ObstacleChanged}
	}
	return nil
}
