// Package probe makes the proxy's own handshakes, which show the certificate
// that TLS 1.3 hides from a tunnel, and shares their verdicts between clients.
package probe

import (
	"context"
	"crypto/tls"
	"io"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
)

const (
	// A good verdict is kept long enough to spare a runner's NAT ports. Any other is looked at again sooner.
	goodVerdictLife  = 2 * time.Minute
	otherVerdictLife = 20 * time.Second
	// toleranceLife is short, so that a search runs again soon after DNS is mended.
	toleranceLife = time.Minute
)

type key struct {
	path    dial.Key
	address netip.Addr
	name    string
	noSNI   bool
}

// Config is what a [Prober] needs.
type Config struct {
	Dialer *dial.Dialer
	Tasks  *task.Group
	// Barred picks the targets that must see no handshake but the client's.
	Barred func(inspect.Target) bool
	// KeyLog receives the secrets of each handshake. Nil means none.
	KeyLog io.Writer
}

// A Prober runs probes, and keeps the recent ones.
type Prober struct {
	config Config
	// control is the latest probe that verified.
	control   atomic.Pointer[Probe]
	starting  sync.Mutex
	recent    *ttl.Map[key, *Probe]
	prepared  *ttl.Map[key, chan dial.Conn]
	verified  *ttl.Map[verifiedKey, chan Result]
	tolerated *ttl.Map[dial.Key, struct{}]
	narrow    *ttl.Map[hop, struct{}]
}

// New returns a prober.
func New(config Config) *Prober {
	return &Prober{
		config: config, recent: ttl.New[key, *Probe](), prepared: ttl.New[key, chan dial.Conn](),
		verified: ttl.New[verifiedKey, chan Result](), tolerated: ttl.New[dial.Key, struct{}](), narrow: ttl.New[hop, struct{}](),
	}
}

// Barred reports whether a target must see no handshake but the client's.
func (p *Prober) Barred(target inspect.Target) bool { return p.config.Barred(target) }

// A Result is what came of one handshake.
type Result struct {
	Address netip.Addr
	// Connected says that the address took a connection.
	Connected bool
	// Secured is set if the connection may carry requests. Otherwise it is closed.
	Secured *tls.Conn
	// Seen is nil if no certificate was.
	Seen *inspect.Sighting
	// Err is nil if the certificate is at fault, since any error after that follows from it.
	Err error
}

// Close closes the connection, if it is open.
func (r Result) Close() {
	if r.Secured != nil {
		r.Secured.Close()
	}
}

// Run shakes hands with address, over conn if that is connected. It shares and keeps nothing.
func (p *Prober) Run(ctx context.Context, path dial.Path, address netip.Addr, conn dial.Conn, spec inspect.Probe) Result {
	r := Result{Address: address}
	if conn.Conn == nil {
		conn, r.Err = p.Dial(ctx, path, address)
		if r.Err != nil {
			return r
		}
	}
	r.Connected = true
	spec.Roots, spec.KeyLog = p.config.Dialer.RootsOf(path.Route), p.config.KeyLog
	r.Secured, r.Seen, r.Err = spec.Run(ctx, tlswire.NewSocket(conn.Conn, conn.Early))
	if r.Seen != nil && r.Seen.Fault() != "" {
		r.Err = nil
	}
	return r
}

// Of returns the recent or running probe of an address, or starts one. With keep,
// a new probe's connection waits for [Prober.TakeVerified].
func (p *Prober) Of(path dial.Path, address netip.Addr, spec inspect.Probe, keep bool) *Probe {
	key := key{path.Key(), address, spec.Name, spec.NoSNI}
	p.starting.Lock()
	defer p.starting.Unlock()
	// A client that is to be decrypted needs to know whether the server speaks HTTP/2.
	if probe, ok := p.recent.Get(key); ok && (!keep || probe.AskedForHTTP2() || !slices.Contains(spec.ALPN, "h2")) {
		return probe
	}
	return p.start(key, path, spec, keep, 1)
}

// probeTries lets a link that breaks one handshake in five still get a verdict, and costs a server that always hangs up little.
const probeTries = 4

// Again returns a probe in the place of one that has shown no certificate, because it broke or hangs. That says nothing of the
// server. It returns nil if the server has answered, or has had its tries. One that hangs gets a single further try,
// since the server may take one connection at a time, and be waiting for the client.
func (p *Prober) Again(path dial.Path, spec inspect.Probe, lost *Probe) *Probe {
	p.starting.Lock()
	defer p.starting.Unlock()
	if current, ok := p.recent.Get(lost.key); ok && current != lost {
		return current
	}
	if lost.try == probeTries || lost.Done() && !lost.broke || !lost.Done() && lost.try > 1 {
		return nil
	}
	return p.start(lost.key, path, spec, true, lost.try+1)
}

// start needs p.starting.
func (p *Prober) start(key key, path dial.Path, spec inspect.Probe, keep bool, try int) *Probe {
	probe := &Probe{Began: time.Now(), key: key, offered: spec.ALPN, try: try, done: make(chan struct{})}
	p.recent.Put(key, probe, 2*Budget)
	p.config.Tasks.Go(func() { p.complete(probe, path, spec, keep) })
	return probe
}

func (p *Prober) complete(probe *Probe, path dial.Path, spec inspect.Probe, keep bool) {
	defer close(probe.done)
	path.Probe = true
	ctx, cancel := context.WithTimeout(p.config.Tasks.Context(), Budget)
	defer cancel()
	result := p.Run(ctx, path, probe.key.address, p.takePrepared(ctx, probe.key), spec)
	probe.seen = result.Seen
	if result.Err != nil {
		symptom := dial.SymptomOf(result.Err, result.Connected)
		probe.broke = symptom.Cause != inspect.CauseServerAlert && symptom.Cause != inspect.CauseParentBadLogin
	}
	path.Emit(inspect.Timing{Step: inspect.StepProbe, Target: path.Target, Duration: time.Since(probe.Began)})
	p.renew(probe, verdictLife(result))
	if Verified(result.Seen) {
		p.control.Store(probe)
	}
	if keep && result.Secured != nil {
		p.keepVerified(path, spec, result)
	} else {
		result.Close()
	}
}

// renew keeps a probe that has ended, unless a later one has taken its place.
func (p *Prober) renew(probe *Probe, life time.Duration) {
	p.starting.Lock()
	defer p.starting.Unlock()
	if current, ok := p.recent.Get(probe.key); !ok || current == probe {
		p.recent.Put(probe.key, probe, life)
	}
}

func verdictLife(r Result) time.Duration {
	switch {
	case Verified(r.Seen):
		return min(goodVerdictLife, time.Until(r.Seen.Expiry))
	case r.Err != nil && inspect.Classify(r.Err).Cause == inspect.CauseNoDescriptors: // That says nothing of the server.
		return 0
	}
	return otherVerdictLife
}

// ClientRefused tells of a client that would not have the server, which voids the verdict on it.
func (p *Prober) ClientRefused(path dial.Path, stale *Probe) {
	p.tolerated.Delete(path.Key())
	p.starting.Lock()
	defer p.starting.Unlock()
	if current, _ := p.recent.Get(stale.key); current == stale {
		p.recent.Delete(stale.key)
	}
}

// Contradicted tells of a later connection to an address that fared otherwise than its probe, which voids that verdict.
func (p *Prober) Contradicted(path dial.Path, address netip.Addr) {
	p.recent.Delete(key{path: path.Key(), address: address, name: path.Target.Host})
}

// Tolerate notes that the path's clients are content with a certificate that no search could better.
func (p *Prober) Tolerate(path dial.Path) { p.tolerated.Put(path.Key(), struct{}{}, toleranceLife) }

// Tolerated reports what Tolerate noted of late.
func (p *Prober) Tolerated(path dial.Path) bool {
	_, ok := p.tolerated.Get(path.Key())
	return ok
}

// Control returns another host that has verified of late, or "". A private host's name is not for a public address to see.
func (p *Prober) Control(path dial.Path, address netip.Addr) string {
	c := p.control.Load()
	if c == nil || c.key.noSNI || c.key.name == path.Target.Host || !c.key.address.IsValid() || dnscheck.Private(c.key.address) && !dnscheck.Private(address) {
		return ""
	}
	return c.key.name
}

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
