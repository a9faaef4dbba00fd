package upstream

import (
	"errors"
	"strings"

	"golang.org/x/net/http2"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
)

// A Break is the error that ended a request, as typed values. net/http tells some of it only in text, which is read here alone.
type Break struct {
	inspect.Symptom
	// Declined says that an HTTP/2 origin promised that it did not act on the request (RFC 9113, section 8.7).
	Declined bool
	// NeedsClient says that the origin did what only the client itself can deal with. It may want
	// a certificate, which it asks for by renegotiating, or first by refusing HTTP/2, as WantsHTTP1 says.
	NeedsClient, WantsHTTP1 bool
}

// Explain names what ended a request on the connection with err.
func (c *Conn) Explain(err error) (b Break) {
	reset, wasReset := errors.AsType[http2.StreamError](err)
	text := err.Error()
	b.WantsHTTP1 = wasReset && reset.Code == http2.ErrCodeHTTP11Required
	b.Declined = wasReset && reset.Code == http2.ErrCodeRefusedStream || strings.HasSuffix(text, "graceful shutdown GOAWAY") || strings.HasSuffix(text, "client conn not usable")
	failure := c.Failure()
	switch {
	case strings.Contains(text, "GOAWAY") && (failure == nil || !inspect.Classify(failure).Damaged()):
		b.Cause = inspect.CauseGoAway
	case failure != nil && !b.WantsHTTP1:
		b.Symptom = inspect.Classify(failure)
	case wasReset:
		b.Cause, b.Detail = inspect.CauseStreamReset, reset.Code.String()
	default:
		b.Symptom = inspect.Classify(err)
	}
	refusedByUs := wasReset && reset.Code == http2.ErrCodeProtocol && (reset.Cause == nil || reset.Cause.Error() != "received from peer")
	renegotiates := b.Cause == inspect.CauseOther && b.Alert == inspect.AlertNoRenegotiation
	b.NeedsClient = b.WantsHTTP1 || refusedByUs || renegotiates || errors.Is(err, http1.ErrMalformed)
	return b
}
