package resume

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

const (
	// skipBuffer is the size of the reads that skip a prefix.
	skipBuffer = 128 << 10
	// repeatsBeforeRange is how many repeats must fail before a Range is tried where it is
	// second best: for a small reply, and with only a date to vouch for it.
	repeatsBeforeRange = 2
)

// A mismatch is a second reply that cannot carry the first one on.
type mismatch struct {
	obstacle inspect.Obstacle
	status   int // of the reply, for ObstacleStatus
}

func (m *mismatch) Error() string { return string(m.obstacle) }

// passing reports whether the origin may answer properly in a moment.
func (m *mismatch) passing() bool {
	return m.status == http.StatusTooManyRequests || m.status/100 == 5
}

// resume starts attempts until one stands where the last broke off with cause.
func (b *Body) resume(cause error) error {
	for cause != nil {
		if refusal, ok := errors.AsType[*mismatch](cause); ok {
			b.endAttempt()
			if !refusal.passing() || b.pause(firstPause) != "" {
				return b.giveUp(refusal)
			}
		} else if err := b.recover(cause, b.given.length, b.length); err != nil {
			return err
		}
		cause = b.refetch()
	}
	return nil
}

func (b *Body) giveUp(refusal *mismatch) error {
	detail := ""
	if refusal.status != 0 {
		detail = strconv.Itoa(refusal.status)
	}
	b.settle("", refusal.obstacle, detail)
	return errGaveUp
}

// refetch asks for the rest with a Range if it can, and otherwise for the whole again.
func (b *Body) refetch() error {
	if rest, ok := b.rest(); ok {
		if err := b.send(withRange(b.request, rest), upstream.New, limited); err != nil {
			return err
		}
		reply := b.attempt.reply
		refusal := &mismatch{inspect.ObstacleStatus, reply.StatusCode}
		switch {
		case continues(b.first, reply, rest):
			b.remedy = inspect.RemedyRange
			return nil
		case refusal.passing():
			return refusal
		case reply.StatusCode == http.StatusOK && repeats(b.first, reply):
			return b.skipPrefix() // It ignored the Range.
		}
		// A signature that we do not know may cover Range. The identical request settles it.
		b.rangeRefused = true
		b.endAttempt()
	}

	if err := b.send(b.request, upstream.New, limited); err != nil {
		return err
	}
	switch reply := b.attempt.reply; {
	case reply.StatusCode != b.first.StatusCode:
		return &mismatch{inspect.ObstacleStatus, reply.StatusCode}
	case !repeats(b.first, reply):
		return &mismatch{obstacle: inspect.ObstacleChanged}
	}
	return b.skipPrefix()
}

// rest returns the span that the client still lacks, if a Range may ask for it.
func (b *Body) rest() (span, bool) {
	rest, ok := spanOf(b.first)
	rest.first += b.given.length
	validator := validatorOf(b.first.Header)
	b.byDate = b.byDate || validator == dateValidator && b.retries > repeatsBeforeRange
	return rest, ok && b.length > 0 && rest.first <= rest.last && (validator == strongETag || b.byDate) && !b.rangeRefused && takesRange(b.request)
}

// skipPrefix reads past what the client has already, and checks that it is the same.
func (b *Body) skipPrefix() error {
	seen, buffer := b.given.twin(), make([]byte, min(skipBuffer, b.given.length))
	var err error
	for err == nil && seen.length < b.given.length {
		var n int
		n, err = b.attempt.readBody(buffer[:min(skipBuffer, b.given.length-seen.length)], limited)
		if seen.add(buffer[:n]); !seen.leadsTo(&b.given) {
			return &mismatch{obstacle: inspect.ObstacleChanged}
		}
	}
	switch {
	case seen.length == b.given.length:
		b.remedy, b.broken = inspect.RemedyRepeat, err
		return nil
	case errors.Is(err, io.EOF) && !b.attempt.link.Unterminated():
		return &mismatch{obstacle: inspect.ObstacleChanged}
	case b.length < 0 && b.attempt.stalled.Load():
		if seen.length == b.quietAt {
			return &mismatch{obstacle: inspect.ObstacleStream} // A watch, which does not tell its past again.
		}
		b.quietAt = seen.length
	}
	return err
}
