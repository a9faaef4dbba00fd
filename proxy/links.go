package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// linkBudget is how long the handshake of a link may take. Its client waits for a reply by then, not for a handshake.
const linkBudget = 15 * time.Second

func (s *Server) lease(key upstream.Key) *upstream.Lease {
	return s.links.Lease(key, func(ctx context.Context) (*upstream.Link, error) {
		link, err := s.dialLink(ctx, key)
		if failed, ok := errors.AsType[*failure](err); ok {
			s.decrypter.fronts.forget(key.Target) // The next client is tunnelled, and sees the fault for itself.
			err = &resume.DialError{Finding: failed.finding}
		}
		return link, err
	})
}

func (r *route) newTransport(lease *upstream.Lease) *resume.Transport {
	return &resume.Transport{
		Lease: lease, Memory: &r.uploads, StallTimeout: r.config.StallTimeout, ObserveOnly: r.config.ObserveOnly,
		Report: r.reportTransfer,
	}
}

// reportTransfer also stops intercepting a server that the client may get on with better, for a reason
// that no probe can see: it renegotiates, sends what net/http cannot parse, or insists on HTTP/1.1.
func (r *route) reportTransfer(f inspect.Finding) {
	if e := f.Evidence; f.Outcome != inspect.Healed && (e.Cause == inspect.CauseOther || e.Detail == http2.ErrCodeHTTP11Required.String()) {
		r.decrypter.bypass(r.target)
	}
	r.report(f)
}

// dialLink opens a connection of the proxy's own to key's target, and steers it
// as it would a tunnel. Each is verified afresh, whatever a probe has seen.
func (s *Server) dialLink(ctx context.Context, key upstream.Key) (*upstream.Link, error) {
	scheme := "https"
	if key.Plain {
		scheme = "http"
	}
	r := s.newRoute(scheme, key.Target)
	l, err := r.open(ctx, nil)
	if err != nil {
		return nil, err
	}
	if key.Plain {
		return upstream.NewLink(l.conn, l.addressText(), false)
	}

	spec := inspect.Probe{Name: key.Host, ALPN: []string{"http/1.1"}, PostQuantum: key.PostQuantum}
	if key.HTTP2 {
		spec.ALPN = []string{"h2", "http/1.1"}
	}
	ctx, cancel := context.WithTimeout(ctx, linkBudget)
	defer cancel()
	search := &search{route: r, first: l, ownTLS: true, try: func(ctx context.Context, l *leg) { r.shakeHands(ctx, l, spec) }}
	winner := search.run(ctx)
	if search.conclude(winner); winner == nil {
		return nil, r.linkFailure(l, spec)
	}
	return linkOver(winner)
}

func (r *route) linkFailure(l *leg, spec inspect.Probe) *failure {
	l.close()
	r.probes.recent.forget(probeKey{address: l.address, target: r.target, name: spec.Name})
	found := r.finding(l)
	if l.seen != nil && l.seen.Fault() == "" && !l.seen.Usable() {
		found.Evidence.Cause, found.Evidence.Detail = inspect.CauseOther, "the server now asks for a client certificate, or for TLS below 1.2"
	}
	r.blame(&found, r.obstacle())
	r.suspectLargeHello(&found, l.address, spec, true)
	return &failure{finding: found}
}

func linkOver(l *leg) (*upstream.Link, error) {
	return upstream.NewLink(tlsconn.Over(l.secured), l.addressText(), l.seen.ALPN == "h2")
}

// keepLink leaves a probe's verified connection for the first request, which then waits for no further handshake.
func (r *route) keepLink(l *leg, spec inspect.Probe) {
	if l.seen.ALPN != "" && !isHTTP(l.seen.ALPN) || l.seen.ALPN == "" && len(spec.ALPN) > 0 && !slices.Contains(spec.ALPN, "http/1.1") {
		l.close()
	} else if link, err := linkOver(l); err == nil {
		r.links.Put(upstream.Key{Target: r.target, HTTP2: link.HTTP2(), PostQuantum: spec.PostQuantum}, link)
	}
}
