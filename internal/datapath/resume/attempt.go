package resume

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A patience says when silence from the origin is a stall.
type patience int32

const (
	endless   patience = iota // nothing is awaited, or nothing could be done about a stall
	midRecord                 // the origin may be quiet, but not inside a TLS record
	limited
)

// An attempt is one sending of a request, on one connection. It is given up when it stalls.
type attempt struct {
	slot  upstream.Slot
	reply *http.Response
	// read and written are the connection's traffic when the attempt began.
	read, written int64
	cancel        context.CancelFunc
	// err has ended the body, io.EOF included.
	err error

	timeout  time.Duration
	timer    *time.Timer // nil until it is first needed
	patience atomic.Int32
	stalled  atomic.Bool
}

func (a *attempt) send(call upstream.Call, p patience) (err error) {
	a.read, a.written = a.slot.Traffic()
	a.await(p)
	defer a.await(endless)
	a.reply, err = a.slot.RoundTrip(call)
	return err
}

// readBody counts only its own blocked time towards a stall, so a slow client causes none.
func (a *attempt) readBody(buffer []byte, p patience) (n int, err error) {
	if a.err == nil {
		a.await(p)
		n, a.err = a.reply.Body.Read(buffer)
		a.await(endless)
	}
	return n, a.err
}

// Read reads a body that is held back from the client.
func (a *attempt) Read(p []byte) (int, error) { return a.readBody(p, limited) }

// forever keeps a new timer from firing before it is set.
const forever = 1<<63 - 1

func (a *attempt) await(p patience) {
	if p != endless && a.timer == nil {
		a.timer = time.AfterFunc(forever, a.check)
	}
	was := patience(a.patience.Swap(int32(p)))
	if p != endless {
		a.timer.Reset(a.timeout)
	} else if was != endless {
		a.timer.Stop()
	}
}

// check runs when the origin has been silent for the timeout.
func (a *attempt) check() {
	switch p := patience(a.patience.Load()); {
	case p == endless:
	case p == limited || a.stuck():
		a.giveUp()
	default:
		a.timer.Reset(a.timeout)
	}
}

// stuck reports whether the origin has long been silent inside a TLS record, which only a fault on the way explains.
func (a *attempt) stuck() bool { return a.slot.Stuck(a.timeout / 2) }

// giveUp ends an attempt that has stalled.
func (a *attempt) giveUp() {
	a.stalled.Store(true)
	a.cancel()
}

// end releases the connection. It does nothing for a nil attempt.
func (a *attempt) end() {
	if a == nil {
		return
	}
	if a.err == nil && a.slot.HTTP2() {
		a.cancel() // Or closing the body would wait for the request's.
	}
	if a.reply != nil {
		a.reply.Body.Close()
	}
	a.cancel()
	a.slot.Release()
}

// place returns how many bytes the attempt has moved, either way.
func (a *attempt) place() int64 {
	read, written := a.slot.Traffic()
	return read - a.read + written - a.written
}

// symptom names what ended the attempt with err.
func (a *attempt) symptom(err error) inspect.Symptom {
	if a.stalled.Load() {
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	if failure := a.slot.Failure(); failure != nil && !requiresHTTP1(err) {
		return inspect.Classify(failure)
	}
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return inspect.Symptom{Cause: inspect.CauseStreamReset, Detail: reset.Code.String()}
	}
	if strings.Contains(err.Error(), "GOAWAY") {
		return inspect.Symptom{Cause: inspect.CauseStreamReset, Detail: "GOAWAY"}
	}
	return inspect.Classify(err)
}

// needsTunnel reports whether the origin did what only the client itself can deal with. It may
// want a certificate, which it asks for by renegotiating, or first by refusing HTTP/2.
func needsTunnel(err error, symptom inspect.Symptom) bool {
	return requiresHTTP1(err) || unparsable(err) || symptom.Cause == inspect.CauseOther && strings.Contains(symptom.Detail, "renegotiation")
}

// unparsable reports whether it was we who refused the reply. net/http tells that from a reset by the origin only in its cause's text.
func unparsable(err error) bool {
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return reset.Code == http2.ErrCodeProtocol && (reset.Cause == nil || reset.Cause.Error() != "received from peer")
	}
	return errors.Is(err, http1.ErrMalformed)
}

func requiresHTTP1(err error) bool {
	reset, ok := errors.AsType[http2.StreamError](err)
	return ok && reset.Code == http2.ErrCodeHTTP11Required
}

// declined reports whether an HTTP/2 origin promised that it did not act on the
// request (RFC 9113, section 8.7). net/http exports no value for two of the ways.
func declined(err error) bool {
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return reset.Code == http2.ErrCodeRefusedStream
	}
	return strings.HasSuffix(err.Error(), "graceful shutdown GOAWAY") || strings.HasSuffix(err.Error(), "client conn not usable")
}

// reach says how far the request got. The connection must be retired first, so that nothing more is written.
func (a *attempt) reach(err error, symptom inspect.Symptom, wholeBody bool) reach {
	_, written := a.slot.Traffic()
	closed := !a.slot.HTTP2() || a.slot.Failure() != nil
	switch {
	case a.reply != nil:
		return reachedWhole
	case declined(err), closed && written == a.written:
		return reachedNothing
	case !wholeBody:
		return reachedPart
	case symptom.Direction == inspect.Upload && !a.slot.Shared():
		return reachedPart // On a shared connection, the record may have been another request's.
	}
	return reachedWhole
}

// routine reports whether the attempt only met the normal end of an idle connection.
func (a *attempt) routine(err error, symptom inspect.Symptom) bool {
	read, _ := a.slot.Traffic()
	return a.reply == nil && (declined(err) || a.slot.Reused && hungUp(symptom) && read == a.read)
}

func hungUp(symptom inspect.Symptom) bool {
	return symptom.Cause == inspect.CauseCut || symptom.Cause == inspect.CauseReset
}
