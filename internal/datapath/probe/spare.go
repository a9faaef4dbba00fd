package probe

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
)

// A probe costs its client no round trip: it connects before the hello has
// come, and its connection carries the first intercepted request.

const (
	// spareLife is how long a connection waits for its next use.
	spareLife = 2 * time.Second
	// tlsPort is where a hello is so likely that a probe connects before it has come.
	tlsPort = 443
	// distantAfter is how long a TCP handshake must take for a round trip to be worth saving on another port.
	distantAfter = 5 * time.Millisecond
	// otherProtocolLife is how long a server is spared stray connections once a client has sent it no hello.
	otherProtocolLife = time.Hour
)

// otherProtocolPorts are those of databases, git and remote desktops. Some, like MySQL, count a
// connection that says nothing against its host. So may the services below port 1024, like SSH.
var otherProtocolPorts = []int{1433, 1521, 2222, 3306, 3389, 5432, 5900, 6379, 7999, 9418, 27017, 29418}

// Prepare connects beside the client's own connection, for a probe that is yet to start. The caller
// calls connected once its own dial has ended. On ports other than 443 the client may never send a
// hello, so a second connection is made only to a distant server, and behind the client's.
func (p *Prober) Prepare(path dial.Path, address netip.Addr) (connected func()) {
	switch port := path.Target.Port; {
	case p.config.Barred(path.Target):
	case port == tlsPort:
		p.prepare(path, address)
	case port >= 1024 && !address.IsLoopback() && !slices.Contains(otherProtocolPorts, port) && !p.needsNoSpare(ownKey(path, address)):
		timer := time.AfterFunc(distantAfter, func() { p.prepare(path, address) })
		return func() { timer.Stop() }
	}
	return func() {}
}

// NoHello closes the connection that was prepared for a client which has sent something else, and prepares no more.
func (p *Prober) NoHello(path dial.Path, address netip.Addr) {
	key := ownKey(path, address)
	spare, ok := p.prepared.Get(key)
	if !ok {
		return
	}
	p.prepared.Put(key, spare, otherProtocolLife)
	p.config.Tasks.Go(func() {
		for conn := range spare {
			conn.Close()
		}
	})
}

// ownKey is that of a probe for the target's own name.
func ownKey(path dial.Path, address netip.Addr) key {
	return key{path: path.Key(), address: address, name: path.Target.Host}
}

func (p *Prober) needsNoSpare(key key) bool {
	_, probed := p.recent.Get(key)
	_, prepared := p.prepared.Get(key)
	return probed || prepared
}

func (p *Prober) prepare(path dial.Path, address netip.Addr) {
	key := ownKey(path, address)
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.needsNoSpare(key) {
		return
	}
	spare := make(chan dial.Conn)
	p.prepared.Put(key, spare, otherVerdictLife)
	p.config.Tasks.Go(func() { p.config.Dialer.RootsOf(path.Route) }) // The first call reads them, which can take as long as the round trip.
	p.config.Tasks.Go(func() {
		defer close(spare)
		path.Probe = true
		ctx, cancel := context.WithTimeout(p.config.Tasks.Context(), spareLife)
		defer cancel()
		conn, err := p.Dial(ctx, path, address)
		if err != nil {
			return
		}
		select {
		case spare <- conn:
		case <-ctx.Done():
			conn.Close()
		}
	})
}

// takePrepared returns the connection that was prepared for a probe, or the zero Conn.
func (p *Prober) takePrepared(ctx context.Context, key key) (conn dial.Conn) {
	key.name, key.noSNI = key.path.Target.Host, false
	if spare, ok := p.prepared.Get(key); ok {
		select {
		case conn = <-spare:
		case <-ctx.Done():
		}
	}
	return conn
}

// A verifiedKey says which requests a verified connection suits.
type verifiedKey struct {
	path               dial.Key
	http2, postQuantum bool
}

func (p *Prober) keepVerified(path dial.Path, spec inspect.Probe, result Result) {
	alpn := result.Seen.ALPN
	http1 := alpn == "http/1.1" || alpn == "" && (len(spec.ALPN) == 0 || slices.Contains(spec.ALPN, "http/1.1"))
	if !http1 && alpn != "h2" {
		result.Close()
		return
	}
	spare := make(chan Result, 1)
	spare <- result
	p.verified.Put(verifiedKey{path.Key(), !http1, spec.PostQuantum}, spare, spareLife)
	p.config.Tasks.Go(func() {
		select {
		case <-time.After(spareLife):
		case <-p.config.Tasks.Context().Done():
		}
		select {
		case unused := <-spare:
			unused.Close()
		default:
		}
	})
}

// TakeVerified returns the connection of a probe that has just verified the path's target, if there is one.
func (p *Prober) TakeVerified(path dial.Path, http2, postQuantum bool) (Result, bool) {
	spare, _ := p.verified.Get(verifiedKey{path.Key(), http2, postQuantum})
	select {
	case result := <-spare:
		return result, true
	default:
		return Result{}, false
	}
}
