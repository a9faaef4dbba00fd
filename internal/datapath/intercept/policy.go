// Package intercept decides whether a connection is decrypted and, if so, answers its hello in the server's place.
package intercept

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

const (
	// originLife is how long after a verified handshake with a target its clients are answered without another.
	originLife = time.Minute
	// bypassLife is how long a host, or one program's connections to it, are tunnelled after interception has failed.
	bypassLife = 5 * time.Minute
)

// Config is what a [Policy] needs.
type Config struct {
	// Signer signs for intercepted hosts. While it is nil or expired, every host is tunnelled.
	Signer *tls.Certificate
	// Listed picks the targets that the user wants decrypted.
	Listed func(inspect.Target) bool
	// TrustsSigner says whether a client will accept Signer. Nil means that all will.
	TrustsSigner func(client netip.Addr, hello inspect.Hello) bool
	Diagnoser    *probe.Diagnoser
	// Emit takes notices.
	Emit func(inspect.Record)
}

// A Policy holds all that decides whether to decrypt. A connection is decrypted if its
// target is listed, its client is eligible, and its server has verified.
type Policy struct {
	config     Config
	leaves     *ca.Leaves
	expired    sync.Once
	origins    *ttl.Map[dial.Key, *Origin]
	bypassed   *ttl.Map[inspect.Target, struct{}]
	rejections *ttl.Map[program, caRejections]
}

// New returns a policy.
func New(config Config) *Policy {
	p := &Policy{
		config: config, origins: ttl.New[dial.Key, *Origin](),
		bypassed: ttl.New[inspect.Target, struct{}](), rejections: ttl.New[program, caRejections](),
	}
	if config.Signer != nil {
		p.leaves = ca.NewLeaves(config.Signer)
	}
	return p
}

// An Origin is what was verified of a target, and so what the proxy may offer in its name.
type Origin struct {
	session inspect.Session
	path    dial.Path // of the client for which it was verified
	address netip.Addr
	// askedForHTTP2 says whether session.ALPN shows if the server speaks it.
	askedForHTTP2 bool
}

// protocol returns the ALPN to answer hello with. It fails if that is not known, or would not be HTTP.
func (o *Origin) protocol(hello *inspect.Hello) (alpn string, ok bool) {
	switch offersHTTP2 := slices.Contains(hello.ALPN, "h2"); {
	case o.session.ALPN != "" && !isHTTP(o.session.ALPN), offersHTTP2 && !o.askedForHTTP2:
		return "", false
	case o.session.ALPN == "h2" && offersHTTP2:
		return "h2", true
	case slices.Contains(hello.ALPN, "http/1.1"):
		return "http/1.1", true
	}
	return "", len(hello.ALPN) == 0
}

func isHTTP(alpn string) bool { return alpn == "h2" || alpn == "http/1.1" }

// A Decision is the policy's for one connection, made as the facts come in.
type Decision struct {
	policy  *Policy
	route   dial.Route
	program program
	began   time.Time
	// possible holds until some fact stands against decrypting.
	possible, forgone bool
	opening           steer.Opening
	origin            *Origin
	leaf              *tls.Certificate
	// Obstacle says why a listed host is tunnelled, where the user can change that.
	Obstacle inspect.Obstacle
}

// Consider starts the decision for a client's CONNECT. For a listed target it asks rootsOf whether
// this client may be decrypted at all, and what it would verify the server against.
func (p *Policy) Consider(route dial.Route, client netip.Addr, rootsOf func(inspect.Target) (*x509.CertPool, bool)) *Decision {
	d := &Decision{policy: p, route: route, program: program{target: route.Target, address: client}, began: time.Now()}
	if p.wants(route.Target) {
		d.route.Roots, d.possible = rootsOf(route.Target)
	}
	if d.route.Tunnelled = !d.possible; d.possible {
		d.origin, _ = p.origins.Get(d.route.Key())
	}
	return d
}

// Route returns the client's route, with the roots that its server is to be verified against.
func (d *Decision) Route() dial.Route { return d.route }

func (p *Policy) wants(target inspect.Target) bool {
	if p.config.Signer == nil || !p.config.Listed(target) {
		return false
	}
	if expiry := p.config.Signer.Leaf.NotAfter; time.Now().After(expiry) {
		p.expired.Do(func() {
			p.config.Emit(inspect.Notice{Reason: "ca_expired", Detail: "the CA expired on " + expiry.UTC().Format(time.DateOnly) + ", so every host is tunnelled; restart to make a new one"})
		})
		return false
	}
	_, bypassed := p.bypassed.Get(target)
	return !bypassed
}

// Possible reports whether nothing so far stands against decrypting.
func (d *Decision) Possible() bool { return d.possible }

// Verified reports whether the server has verified, now or of late.
func (d *Decision) Verified() bool { return d.origin != nil }

// SeeClient weighs what the client has sent.
func (d *Decision) SeeClient(opening steer.Opening) {
	d.opening = opening
	d.possible = d.possible && eligible(d.route.Target, opening)
	if !d.possible {
		return
	}
	p := d.policy
	if p.config.TrustsSigner != nil && !p.config.TrustsSigner(d.program.address, *opening.Hello) {
		d.possible, d.Obstacle = false, inspect.ObstacleUntrustedCA
		return
	}
	d.program.stack = opening.Hello.Fingerprint
	var err error
	d.leaf, err = p.leaves.For(d.route.Target.Host) // It fails for a host outside the CA's constraints.
	d.possible = err == nil && !p.refusesCA(d.program)
}

// eligible reports whether a client asks for target itself, may speak HTTP, and can take our certificate.
func eligible(target inspect.Target, o steer.Opening) bool {
	if o.Hello == nil || !o.Hello.ECDSA || o.EarlyData || o.Spec.Name != target.Host {
		return false
	}
	if o.Spec.NoSNI {
		if _, err := netip.ParseAddr(target.Host); err != nil {
			return false
		}
	}
	return len(o.Spec.ALPN) == 0 || slices.ContainsFunc(o.Spec.ALPN, isHTTP)
}

// Forgo gives up decrypting, for want of memory.
func (d *Decision) Forgo() { d.possible, d.forgone = false, true }

// Barred says why the client could not have been decrypted whatever the flags, or "".
func (d *Decision) Barred() inspect.Undecrypted {
	switch {
	case d.forgone:
		return inspect.UndecryptedMemory
	case !eligible(d.route.Target, d.opening):
		return inspect.UndecryptedClient
	}
	return ""
}

// SeeServer weighs the server that the hello was steered to.
func (d *Decision) SeeServer(server *steer.Choice) {
	d.origin = nil
	if d.possible && server.Symptom.Cause == "" && server.Seen != nil && server.Seen.Usable() {
		d.origin = &Origin{server.Seen.Session, server.Path, server.Address, server.Probe.AskedForHTTP2()}
		d.policy.origins.Put(d.route.Key(), d.origin, originLife)
	}
}

// Decrypt reports whether the connection is to be decrypted, by the facts so far.
func (d *Decision) Decrypt() bool {
	if !d.possible || d.origin == nil || d.opening.Hello.OnlyTLS13 && d.origin.session.Version != tls.VersionName(tls.VersionTLS13) {
		return false
	}
	_, ok := d.origin.protocol(d.opening.Hello)
	return ok
}
