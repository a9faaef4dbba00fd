package steer

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

// ownHandshakeBudget is long, since the client waits for a reply by then, not for a handshake.
const ownHandshakeBudget = 15 * time.Second

// An Offer is what the proxy's own hello has in common with its client's.
type Offer struct{ HTTP2, PostQuantum, OnlyTLS13 bool }

// An Origin is a connection that may carry a client's requests.
type Origin struct {
	// Conn is a [*tlswire.Conn], unless the route is plain.
	Conn    net.Conn
	Path    dial.Path
	Address netip.Addr // zero behind a parent
	HTTP2   bool
	// ParentLogin is set if Conn ends at a parent.
	ParentLogin *dial.ParentLogin
	// Spare says that the connection was a probe's, and may have been closed since.
	Spare bool
}

// Open returns a connection of the proxy's own, steered as a tunnel would be. Each is verified
// afresh, whatever other handshakes have seen. Its error is a [*ForbiddenError] or a [*probe.Failure].
func (s *Steerer) Open(ctx context.Context, route dial.Route, offer Offer) (Origin, error) {
	for _, proxy := range route.Parents {
		path := route.Via(proxy)
		if r, ok := s.config.Prober.TakeVerified(path, offer.HTTP2, offer.PostQuantum); ok {
			if offer.OnlyTLS13 && r.Secured.ConnectionState().Version < tls.VersionTLS13 {
				r.Close()
				break
			}
			return Origin{Conn: tlswire.Over(r.Secured), Path: path, Address: r.Address, HTTP2: offer.HTTP2, Spare: true}, nil
		}
	}
	sel := s.newSelection(route)
	c, err := sel.open(ctx, false)
	if err != nil {
		return Origin{}, err
	}
	if route.Plain {
		return Origin{Conn: c.conn.Conn, Path: sel.path, Address: c.address, ParentLogin: c.conn.ParentLogin}, nil
	}

	spec := inspect.Probe{Name: route.Target.Host, ALPN: []string{"http/1.1"}, PostQuantum: offer.PostQuantum, OnlyTLS13: offer.OnlyTLS13}
	if offer.HTTP2 {
		spec.ALPN = []string{"h2", "http/1.1"}
	}
	ctx, cancel := context.WithTimeout(ctx, ownHandshakeBudget)
	defer cancel()
	race := &search{selection: sel, goal: goalOwnHandshake, decrypt: true, first: c, try: func(ctx context.Context, c *candidate) { sel.shakeHands(ctx, c, spec) }}
	winner := race.run(ctx)
	if winner == nil {
		return Origin{}, sel.handshakeFailure(c, spec)
	}
	race.conclude(winner)
	s.history.noteChosen(sel.path, winner)
	return Origin{Conn: tlswire.Over(winner.secured), Path: sel.path, Address: winner.address, HTTP2: winner.seen.ALPN == "h2"}, nil
}

// shakeHands connects c, unless it is connected, and runs a handshake of our own on it.
func (s *selection) shakeHands(ctx context.Context, c *candidate, spec inspect.Probe) {
	if !c.connected {
		s.dial(ctx, c)
	}
	if !c.connected {
		return
	}
	r := s.config.Prober.Run(ctx, s.path, c.address, c.conn, spec)
	if c.small && r.Seen != nil {
		s.config.Prober.SetNarrow(s.path, c.address)
	}
	c.connected, c.secured, c.seen, c.err = r.Connected, r.Secured, r.Seen, r.Err
}

func (s *selection) handshakeFailure(c *candidate, spec inspect.Probe) *probe.Failure {
	c.close()
	s.config.Prober.Contradicted(s.path, c.address)
	found := s.config.Diagnoser.FaultOf(s.path, c.contact())
	if probe.Verified(c.seen) && !c.seen.Usable() {
		found.Evidence.Cause, found.Evidence.Detail = inspect.CauseOther, "the server now asks for a client certificate, or for TLS below 1.2"
		if c.seen.Diagnosis.Unsafe() {
			found.Evidence.Detail, found.Evidence.Diagnosis = "", c.seen.Diagnosis
		}
	}
	s.obstacle().Mark(&found)
	s.config.Diagnoser.ExplainRefusal(probe.Subject{Path: s.path, Address: c.address, Spec: spec}, &found)
	return &probe.Failure{Path: s.path, Fault: found, Result: probe.ResultOf(found)}
}
