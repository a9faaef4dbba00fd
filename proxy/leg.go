package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
)

// flightSize holds a usual hello, or a server's whole answer to one.
const flightSize = 8 << 10

var flights = sync.Pool{New: func() any { return new([flightSize]byte) }}

// A leg is one connection towards a target, and what came of it. It belongs to
// one goroutine at a time, except that a listener owns first and err until spoke closes.
type leg struct {
	address netip.Addr       // zero behind a parent
	answer  *dnscheck.Answer // where address came from

	conn net.Conn
	err  error
	// first holds the server's first bytes, which the client has not seen.
	first []byte
	spoke chan struct{}

	// probe is the verdict that a tunnel waits for, and seen the one that the leg has.
	probe *probe
	seen  *inspect.Sighting
	// secured is a handshake of our own that may carry requests.
	secured *tls.Conn
}

func (l *leg) fromReference() bool {
	return l.answer != nil && l.answer.Source == inspect.SourceReference
}

func (l *leg) addressText() string {
	if !l.address.IsValid() {
		return ""
	}
	return l.address.String()
}

// listen reads the server's first bytes in the background, and then calls heard.
func (l *leg) listen(heard func()) {
	l.spoke = make(chan struct{})
	go func() {
		if len(l.first) == 0 {
			buffer := flights.Get().(*[flightSize]byte)
			n, err := l.conn.Read(buffer[:])
			if l.first = slices.Clone(buffer[:n]); n == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
				l.err = err
			}
			flights.Put(buffer)
		}
		heard()
		close(l.spoke)
	}()
}

// listening reports whether the server has neither spoken nor failed yet.
func (l *leg) listening() bool { return l.spoke != nil && !isClosed(l.spoke) }

// stopListening takes the connection back from the listener, with or without bytes.
func (l *leg) stopListening() {
	if l.listening() {
		l.conn.SetReadDeadline(time.Unix(1, 0))
		<-l.spoke
		l.conn.SetReadDeadline(time.Time{})
	}
}

// awaitVerdict waits for the server's answer to the hello, and briefly for the probe's.
func (l *leg) awaitVerdict(ctx context.Context) {
	select {
	case <-l.spoke:
	case <-ctx.Done():
		return
	}
	if l.probe != nil && l.symptom().Cause == "" {
		l.seen = l.probe.hold(ctx)
	}
}

// symptom says how the leg failed before any certificate mattered. It is zero if it did not.
func (l *leg) symptom() inspect.Symptom {
	switch {
	case l.listening():
		return inspect.Symptom{Cause: inspect.CauseSilent}
	case l.err != nil:
		return symptomOf(l.err, l.conn != nil)
	case len(l.first) > 0 && l.spoke != nil:
		return tlsrecord.ReadGreeting(l.first).Refusal
	case l.spoke != nil:
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	return inspect.Symptom{}
}

func symptomOf(err error, connected bool) inspect.Symptom {
	if fromParent, ok := errors.AsType[*parent.Error](err); ok {
		return inspect.Symptom{Cause: fromParent.Cause, Detail: fromParent.Detail}
	}
	switch {
	case !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded):
		return inspect.Classify(err)
	case connected:
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	return inspect.Symptom{Cause: inspect.CauseUnreachable}
}

// certificateFault returns what is wrong with the leg's certificate, if that is known.
func (l *leg) certificateFault() inspect.Kind {
	if l.seen == nil {
		return ""
	}
	return l.seen.Fault()
}

func (l *leg) close() {
	l.stopListening() // Or our own close would pass for the server's fault.
	if l.secured != nil {
		l.secured.Close()
	} else if l.conn != nil {
		l.conn.Close()
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
