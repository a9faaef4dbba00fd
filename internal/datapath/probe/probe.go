// Package probe makes the proxy's own handshakes, which show the certificate
// that TLS 1.3 hides from a tunnel, and shares their verdicts between clients.
package probe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

const (
	// Budget ends a probe.
	Budget = 5 * time.Second
	// HoldLimit ends a client's wait for a probe, once its own server has answered.
	HoldLimit = 2 * time.Second
)

// A Probe is one handshake, shared by all the clients that need its verdict.
type Probe struct {
	Began    time.Time
	accepted atomic.Bool

	key     key
	offered []string // ALPN
	done    chan struct{}
	try     int
	// These are set once done closes. Seen is nil if no certificate was, and broke says that no refusal is why.
	seen  *inspect.Sighting
	broke bool
}

// ClientAccepted notes that a client was content with a certificate that may not verify here.
func (p *Probe) ClientAccepted() { p.accepted.Store(true) }

// Accepted reports whether one was.
func (p *Probe) Accepted() bool { return p.accepted.Load() }

// Done reports whether the probe has ended.
func (p *Probe) Done() bool { return task.Closed(p.done) }

// Seen returns what the probe has seen by now, or nil. A nil probe saw nothing.
func (p *Probe) Seen() *inspect.Sighting {
	if p == nil || !p.Done() {
		return nil
	}
	return p.seen
}

// Wait returns what the probe saw, or nil if ctx ends first.
func (p *Probe) Wait(ctx context.Context) *inspect.Sighting {
	if p != nil && !p.Done() {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	return p.Seen()
}

// Hold is Wait for at most [HoldLimit]: a probe fails open.
func (p *Probe) Hold(ctx context.Context) *inspect.Sighting {
	if p == nil || p.Done() {
		return p.Seen()
	}
	ctx, cancel := context.WithTimeout(ctx, HoldLimit)
	defer cancel()
	return p.Wait(ctx)
}

// AskedForHTTP2 reports whether the verdict can tell if the server speaks it.
func (p *Probe) AskedForHTTP2() bool { return slices.Contains(p.offered, "h2") }

// Verified reports whether a certificate was seen, and verifies in full.
func Verified(seen *inspect.Sighting) bool { return seen != nil && seen.Fault() == "" }
