package proxy

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
)

const (
	// probeBudget ends a probe, and holdLimit a client's wait for one once its own server has answered.
	probeBudget = 5 * time.Second
	holdLimit   = 2 * time.Second
	// A good verdict is kept long enough to spare a runner's NAT ports. Any other is looked at again sooner.
	goodVerdictLife  = 2 * time.Minute
	otherVerdictLife = 20 * time.Second
	// doubtAge is how old a good verdict must be for a client that leaves without a word to void it.
	doubtAge = 2 * time.Second
	// tlsPort is where a hello is so likely that a probe connects before it has come.
	tlsPort = 443
)

type probeKey struct {
	address netip.Addr
	target  inspect.Target
	name    string
	noSNI   bool
}

// A probe is one handshake of our own, shared by all the clients that need its verdict.
type probe struct {
	key     probeKey
	began   time.Time
	offered []string // ALPN
	done    chan struct{}
	// seen and err are set once done closes. Seen is nil if no certificate was.
	seen *inspect.Sighting
	err  error
	// accepted says that a client was content with a certificate that may not verify here.
	accepted atomic.Bool
}

type probes struct {
	starting sync.Mutex
	recent   *table[probeKey, *probe]
	spares   *table[probeKey, chan net.Conn]
}

func newProbes() *probes {
	return &probes{recent: newTable[probeKey, *probe](), spares: newTable[probeKey, chan net.Conn]()}
}

// probeOf returns the recent or running probe of l's address, or starts one.
func (r *route) probeOf(l *leg, spec inspect.Probe) *probe {
	key := probeKey{l.address, r.target, spec.Name, spec.NoSNI}
	r.probes.starting.Lock()
	defer r.probes.starting.Unlock()
	if p, ok := r.probes.recent.get(key); ok {
		return p
	}
	p := &probe{key: key, began: time.Now(), offered: spec.ALPN, done: make(chan struct{})}
	r.probes.recent.put(key, p, 2*probeBudget)
	r.spawn(func() { r.runProbe(p, spec) })
	return p
}

func (r *route) runProbe(p *probe, spec inspect.Probe) {
	defer close(p.done)
	ctx, cancel := context.WithTimeout(r.ctx, probeBudget)
	defer cancel()
	l := &leg{address: p.key.address, conn: r.probes.takeSpare(ctx, p.key)}
	r.shakeHands(ctx, l, spec)
	p.seen, p.err = l.seen, l.err
	r.emit(inspect.Timing{Step: inspect.StepProbe, Duration: time.Since(p.began)})

	life := otherVerdictLife
	if p.seen != nil && p.seen.Fault() == "" {
		life = min(goodVerdictLife, time.Until(p.seen.Expiry))
	} else if l.symptom().Cause == inspect.CauseNoDescriptors { // That says nothing of the server.
		life = 0
	}
	r.probes.recent.put(p.key, p, life)
	if l.secured != nil && r.wouldDecrypt(spec) {
		r.keepLink(l, spec)
	} else {
		l.close()
	}
}

// shakeHands connects l, unless it is connected, and runs a handshake of our own on it.
func (r *route) shakeHands(ctx context.Context, l *leg, spec inspect.Probe) {
	if l.conn == nil {
		if l.conn, l.first, l.err = r.dial(ctx, l.address); l.err != nil {
			return
		}
	}
	spec.Roots = r.roots()
	if l.secured, l.seen, l.err = spec.Run(ctx, tlsconn.NewSocket(l.conn, l.first)); l.certificateFault() != "" {
		l.err = nil // Whatever followed, the certificate is the story.
	}
}

// prepareProbe connects beside the client's own connection, so that the verdict
// comes in the same round trip as the server's answer. On other ports the
// client may never send a hello, and a stray connection could upset the server.
func (r *route) prepareProbe(l *leg) {
	key := probeKey{address: l.address, target: r.target, name: r.target.Host}
	if r.target.Port != tlsPort || picks(r.config.NoProbe, r.target) {
		return
	}
	r.probes.starting.Lock()
	defer r.probes.starting.Unlock()
	_, probed := r.probes.recent.get(key)
	if _, prepared := r.probes.spares.get(key); probed || prepared {
		return
	}
	spare := make(chan net.Conn)
	r.probes.spares.put(key, spare, otherVerdictLife)
	r.spawn(func() {
		defer close(spare)
		ctx, cancel := context.WithTimeout(r.ctx, silence)
		defer cancel()
		if conn, _, err := r.dial(ctx, key.address); err == nil {
			select {
			case spare <- conn:
			case <-ctx.Done():
				conn.Close()
			}
		}
	})
}

// takeSpare returns the connection that was prepared for a probe, or nil.
func (p *probes) takeSpare(ctx context.Context, key probeKey) net.Conn {
	key.name, key.noSNI = key.target.Host, false
	if spare, ok := p.spares.get(key); ok {
		select {
		case conn := <-spare:
			return conn
		case <-ctx.Done():
		}
	}
	return nil
}

// forget drops a verdict that a client or a later handshake has contradicted.
func (p *probes) forget(stale *probe) {
	p.starting.Lock()
	defer p.starting.Unlock()
	if current, _ := p.recent.get(stale.key); current == stale {
		p.recent.forget(stale.key)
	}
}

// hold returns what the probe saw, or nil if that takes too long: a probe fails open.
func (p *probe) hold(ctx context.Context) *inspect.Sighting {
	if !isClosed(p.done) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, holdLimit)
		defer cancel()
	}
	return p.wait(ctx)
}

// wait returns what the probe saw, or nil if ctx ends first. A nil probe saw nothing.
func (p *probe) wait(ctx context.Context) *inspect.Sighting {
	if p == nil {
		return nil
	}
	if !isClosed(p.done) {
		select {
		case <-p.done:
		case <-ctx.Done():
			return nil
		}
	}
	return p.seen
}

func (p *probe) verifies(ctx context.Context) bool {
	seen := p.wait(ctx)
	return seen != nil && seen.Fault() == ""
}

// askedForHTTP2 reports whether the verdict can tell if the server speaks it.
func (p *probe) askedForHTTP2() bool { return slices.Contains(p.offered, "h2") }
