package resume

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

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

// An attempt is one sending of a request, on one connection. It is given up when it stalls.
type attempt struct {
	slot  upstream.Slot
	reply *http.Response
	// read and written are the connection's traffic when the attempt began.
	read, written int64
	cancel        context.CancelFunc
	// detach frees it from the end of its exchange, and reports whether that was in time. It is nil for the client's own exchange.
	detach func() bool
	// err has ended the body, io.EOF included.
	err error

	timeout  time.Duration
	timer    *time.Timer // nil until it is first needed
	patience atomic.Int32
	stalled  atomic.Bool
}

func (a *attempt) send(call upstream.Call, p patience) (err error) {
	a.read, a.written = a.slot.Conn.Traffic()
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
func (a *attempt) stuck() bool { return a.slot.Conn.Stuck(a.timeout / 2) }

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
	if a.err == nil && a.slot.Conn.HTTP2() {
		a.cancel() // Or closing the body would wait for the request's.
	}
	if a.reply != nil {
		a.reply.Body.Close()
	}
	if a.detach != nil {
		a.detach()
	}
	a.cancel()
	a.slot.Release()
}

// place returns how many bytes the attempt has moved, either way.
func (a *attempt) place() int64 {
	read, written := a.slot.Conn.Traffic()
	return read - a.read + written - a.written
}

// explain names what ended the attempt with err.
func (a *attempt) explain(err error) upstream.Break {
	if a.stalled.Load() {
		return upstream.Break{Symptom: inspect.Symptom{Cause: inspect.CauseSilent}}
	}
	return a.slot.Conn.Explain(err)
}

// reach says how far the request got. The connection must be retired first, so that nothing more is written.
func (a *attempt) reach(broke upstream.Break, wholeBody bool) reach {
	_, written := a.slot.Conn.Traffic()
	closed := !a.slot.Conn.HTTP2() || a.slot.Conn.Failure() != nil
	switch {
	case a.reply != nil:
		return reachedWhole
	case broke.Declined, closed && written == a.written:
		return reachedNothing
	case !wholeBody:
		return reachedPart
	case broke.Direction == inspect.Upload && !a.slot.Conn.Shared():
		return reachedPart // On a shared connection, the record may have been another request's.
	}
	return reachedWhole
}

// routine reports whether the attempt only met the normal end of an idle connection.
func (a *attempt) routine(broke upstream.Break) bool {
	read, _ := a.slot.Conn.Traffic()
	return a.reply == nil && (broke.Declined || a.slot.Reused && hungUp(broke.Symptom) && read == a.read)
}

func hungUp(symptom inspect.Symptom) bool {
	return symptom.Cause == inspect.CauseCut || symptom.Cause == inspect.CauseReset || symptom.Cause == inspect.CauseGoAway
}
