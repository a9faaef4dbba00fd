package resume

import (
	"bytes"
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

// A cursor is where a client stands in a body, and what earlier tries have shown of the ways to get the rest.
// It holds the two protocols of a plain download: a Range, and repeating the request to compare and skip what was delivered.
type cursor struct {
	// first is the origin's first reply, and length that of its body, or -1.
	first  *http.Response
	length int64
	given  prefix

	rangeRefused, piecesRefused bool
	// brokenRepeats counts the repeats that began as the same reply, and broke before they brought a new byte.
	brokenRepeats int
	// quietAt is where the last repeat fell silent.
	quietAt int64
}

// refetch gives x an attempt that stands at the first byte which the client lacks, or has failed on its way there.
// It asks for the rest with a Range if it can, and otherwise for the whole again.
func (c *cursor) refetch(x *exchange) (remedy inspect.Remedy, err error) {
	if rest, ok := c.rest(x.call.Request); ok {
		rest.first -= int64(len(c.given.tail))
		x.attempt, err = x.start(withRange(x.call.Request, rest), 0, upstream.New, limited)
		if err != nil {
			return "", err
		}
		switch reply := x.attempt.reply; {
		case continues(c.first, reply, rest):
			return inspect.RemedyRange, skipOverlap(x.attempt, c.given.tail)
		case busy(reply.StatusCode):
			return "", wrongStatus(reply)
		case reply.StatusCode == http.StatusOK && repeats(c.first, reply): // It ignored the Range.
			return inspect.RemedyRepeat, c.skipPrefix(x)
		}
		// A signature that we do not know may cover Range. The identical request settles it.
		c.rangeRefused = true
		x.endAttempt()
	}
	x.attempt, err = x.start(x.call.Request, 0, upstream.New, limited)
	switch {
	case err != nil:
		return "", err
	case x.attempt.reply.StatusCode != c.first.StatusCode:
		return "", wrongStatus(x.attempt.reply)
	case !repeats(c.first, x.attempt.reply):
		return "", &mismatch{obstacle: inspect.ObstacleChanged}
	}
	return inspect.RemedyRepeat, c.skipPrefix(x)
}

// rest returns the span that the client still lacks, if a Range may ask for it.
func (c *cursor) rest(req *http.Request) (span, bool) {
	rest, ok := spanOf(c.first)
	rest.first += c.given.length
	validator := validatorOf(c.first.Header, rest.total)
	vouched := validator == strongETag || validator == dateValidator && c.brokenRepeats >= repeatsBeforeRange
	return rest, ok && c.length > 0 && rest.first <= rest.last && vouched && !c.rangeRefused && takesRange(req)
}

// skipPrefix reads past what the client has already, and checks that it is the same.
func (c *cursor) skipPrefix(x *exchange) error {
	a := x.attempt
	seen, buffer := c.given.empty(), x.config.Budget.Borrow(c.given.length)
	defer x.config.Budget.Return(buffer)
	var err error
	for err == nil && seen.length < c.given.length {
		var n int
		n, err = a.readBody(buffer[:min(int64(len(buffer)), c.given.length-seen.length)], limited)
		seen.add(buffer[:n])
		if !seen.leadsTo(&c.given) {
			return &mismatch{obstacle: inspect.ObstacleChanged}
		}
	}
	switch {
	case seen.length == c.given.length:
		return nil // The next read meets any error again.
	case errors.Is(err, io.EOF) && !a.slot.Conn.Unterminated():
		return &mismatch{obstacle: inspect.ObstacleChanged}
	case c.length < 0 && a.stalled.Load():
		if seen.length == c.quietAt {
			return &mismatch{obstacle: inspect.ObstacleStream} // A watch, which does not tell its past again.
		}
		c.quietAt = seen.length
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
