package diagnose

import (
	"context"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
)

// jitter is what a large hello may take beyond twice the time of a small one.
const jitter = 250 * time.Millisecond

// SuspectLargeHello turns a failed post-quantum handshake into [inspect.LargeHelloDropped] if a small hello
// gets through, and a large one still does not: the server may just have come back.
func (d *Diagnoser) SuspectLargeHello(f *inspect.Finding, path dial.Path, address netip.Addr, spec inspect.Probe, alone bool) {
	cause := f.Evidence.Cause
	dropped := cause == inspect.CauseReset || cause == inspect.CauseCut || cause == inspect.CauseSilent
	if !dropped || !spec.PostQuantum || d.Prober.Barred(path.Target) {
		return
	}
	small, began := spec, time.Now()
	small.PostQuantum = false
	if d.answers(path, address, small, probe.HoldLimit) && !d.answers(path, address, spec, min(probe.HoldLimit, 2*time.Since(began)+jitter)) {
		f.Kind = inspect.LargeHelloDropped
		if alone {
			f.Confidence = inspect.Probable
		}
	}
}

// answers reports whether address shows a certificate within a time.
func (d *Diagnoser) answers(path dial.Path, address netip.Addr, spec inspect.Probe, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	result := d.Prober.Run(ctx, path, address, dial.Conn{}, spec)
	result.Close()
	return result.Seen != nil
}
