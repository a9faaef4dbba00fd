// Package experiment finds out why a handshake failed, as an engineer would: it
// connects again, changes one thing at a time, and reports the change that made
// the difference. It sends hellos only, never a request.
package experiment

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// patience is how long a server has to answer one hello.
	patience = 1500 * time.Millisecond
	// margin is added to twice the time that a server is known to need.
	margin = 400 * time.Millisecond
	// flightLimit is more than the longest chain that crypto/tls takes.
	flightLimit = 300 << 10
)

// A Server is one address that failed a client, and the way to it.
type Server struct {
	// Dial connects to it, with small TCP segments if that is asked for.
	Dial func(ctx context.Context, small bool) (net.Conn, error)
	// Probe is shaped like the client's hello.
	Probe inspect.Probe
	// Hello holds the records of the client's hello. Nil stands for no client in particular.
	Hello []byte
	// Control is another host, which has worked of late, or "". A firewall with an allow-list lets its name pass to any address.
	Control string
}

// A Result is what an experiment showed. The zero value shows nothing.
type Result struct {
	// Kind, if set, replaces the kind of the finding.
	Kind inspect.Kind
	inspect.Diagnosis
	// Verdict, if set, is of the certificate at fault.
	Verdict *inspect.Verdict
	// Tries counts the handshakes in which a certificate was seen to vary.
	Tries int
	// Probable marks a reason that fits but that no experiment can prove, or that only few clients would act on.
	Probable bool
}

func because(reason inspect.Reason) Result {
	return Result{Diagnosis: inspect.Diagnosis{Reason: reason}}
}

// Found reports whether the result explains anything.
func (r Result) Found() bool { return r.Kind != "" || r.Reason != "" }

// Explain adds the result to a finding.
func (r Result) Explain(f *inspect.Fault) {
	if !r.Found() {
		return
	}
	e := &f.Evidence
	f.Kind, e.Diagnosis, e.Tries = cmp.Or(r.Kind, f.Kind), r.Diagnosis, r.Tries
	if r.Probable {
		f.Inferred = true
	}
	if r.Verdict != nil {
		e.Certificate, e.ServedService = r.Verdict.Certificate, r.Verdict.Service
	}
	if r.Verdict != nil && r.Kind != "" {
		e.Cause, e.Alert, e.Detail = "", 0, r.Verdict.Detail // The certificate is at fault, whatever alert it caused.
	}
}

// hello returns the client's hello, or that of the probe.
func (s Server) hello(ctx context.Context) hello {
	if h, ok := parseHello(s.Hello); ok {
		return h
	}
	near, far := net.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	defer far.Close()
	running.Go(func() { _, _, _ = s.Probe.Run(ctx, near) }) // It fails when the pipe closes.
	records := make([]byte, 4<<10)
	n, _ := far.Read(records)
	h, _ := parseHello(records[:n])
	return h
}

// send returns what the server says to h before ctx ends.
func (s Server) send(ctx context.Context, h hello) flight {
	conn, err := s.Dial(ctx, false)
	if err != nil {
		return flight{}
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	h = h.fresh()
	f := exchange(conn, h, tls.VersionTLS10)
	if !f.retry {
		return f
	}
	if second, ok := h.retried(f); ok {
		return exchange(conn, second, tls.VersionTLS12)
	}
	return f
}

func exchange(conn net.Conn, h hello, recordVersion uint16) flight {
	record, err := h.marshal(recordVersion)
	if err != nil {
		return flight{}
	}
	_, _ = conn.Write(record) // The read meets the same error.
	var data []byte
	for {
		data = slices.Grow(data, 8<<10)
		n, err := conn.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if f, over := parseFlight(data); over || err != nil || len(data) > flightLimit {
			return f
		}
	}
}

// sendAll sends hellos side by side. Once one is answered, the rest have about as long again.
func (s Server) sendAll(ctx context.Context, hellos ...hello) []flight {
	flights := make([]flight, len(hellos))
	race(ctx, len(hellos), func(ctx context.Context, i int) bool {
		flights[i] = s.send(ctx, hellos[i])
		return flights[i].answered
	})
	return flights
}

// race makes n tries at once, and reports which succeeded.
func race(ctx context.Context, n int, try func(ctx context.Context, i int) bool) []bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began, succeeded := time.Now(), make([]bool, n)
	hurry := sync.OnceFunc(func() { time.AfterFunc(time.Since(began)+margin, cancel) })
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			succeeded[i] = try(ctx, i)
			if succeeded[i] {
				hurry()
			}
		})
	}
	all.Wait()
	return succeeded
}

// shakeHands runs a whole handshake and closes it. The sighting is nil if no certificate was seen.
func (s Server) shakeHands(ctx context.Context, probe inspect.Probe, small bool) (*inspect.Sighting, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := s.Dial(ctx, small)
	if err != nil {
		return nil, err
	}
	secured, seen, err := probe.Run(ctx, conn)
	if secured != nil {
		secured.Close()
	}
	return seen, err
}
