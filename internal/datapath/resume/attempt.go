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
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A patience says when silence from the origin is a stall.
type patience int32

const (
	endless   patience = iota // nothing is awaited, or nothing could be done about a stall
	midRecord                 // the origin may be quiet, but not inside a TLS record
	limited
)

// An attempt is one sending of a request, on one link.
type attempt struct {
	link  *upstream.Link
	used  bool // the link had carried a request before
	reply *http.Response
	// read and written are the link's traffic when the attempt began.
	read, written int64
	cancel        context.CancelFunc

	timeout  time.Duration
	timer    *time.Timer
	patience atomic.Int32
	stalled  atomic.Bool
}

func (a *attempt) send(req *http.Request, p patience) (err error) {
	a.read, a.written = a.link.Traffic()
	a.await(p)
	defer a.await(endless)
	a.reply, err = a.link.RoundTrip(req)
	return err
}

// readBody counts only its own blocked time towards a stall, so a slow client causes none.
func (a *attempt) readBody(buffer []byte, p patience) (int, error) {
	a.await(p)
	defer a.await(endless)
	return a.reply.Body.Read(buffer)
}

func (a *attempt) await(p patience) {
	if was := patience(a.patience.Swap(int32(p))); p != endless {
		a.timer.Reset(a.timeout)
	} else if was != endless {
		a.timer.Stop()
	}
}

// check runs when the origin has been silent for the timeout.
func (a *attempt) check() {
	switch p := patience(a.patience.Load()); {
	case p == endless:
	case p == limited || a.link.Stuck(a.timeout/2):
		a.stalled.Store(true)
		a.cancel()
	default:
		a.timer.Reset(a.timeout)
	}
}

// symptom names what ended the attempt with err.
func (a *attempt) symptom(err error) inspect.Symptom {
	if a.stalled.Load() {
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	if failure := a.link.Failure(); failure != nil {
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

// declined reports whether an HTTP/2 origin promised that it did not act on the
// request (RFC 9113, section 8.7). net/http exports no value for two of the ways.
func declined(err error) bool {
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return reset.Code == http2.ErrCodeRefusedStream
	}
	return strings.HasSuffix(err.Error(), "graceful shutdown GOAWAY") || strings.HasSuffix(err.Error(), "client conn not usable")
}

// reach says how far the request got. The link must be retired first, so that nothing more is written.
func (a *attempt) reach(err error, symptom inspect.Symptom, wholeBody bool) reach {
	_, written := a.link.Traffic()
	closed := !a.link.HTTP2() || a.link.Failure() != nil
	switch {
	case a.reply != nil:
		return reachedWhole
	case declined(err), closed && written == a.written:
		return reachedNothing
	case !wholeBody:
		return reachedPart
	case symptom.Direction == inspect.Upload && !a.link.Shared():
		return reachedPart // On a shared link, the record may have been another request's.
	}
	return reachedWhole
}

// routine reports whether the attempt only met the normal end of an idle connection.
func (a *attempt) routine(err error, symptom inspect.Symptom) bool {
	read, _ := a.link.Traffic()
	hungUp := symptom.Cause == inspect.CauseCut || symptom.Cause == inspect.CauseReset
	return a.reply == nil && (declined(err) || a.used && hungUp && read == a.read)
}
