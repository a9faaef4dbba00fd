package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// connectBudget covers the look-up and the TCP handshake, four lost SYNs included.
	connectBudget = 16 * time.Second
	// connectStagger is Happy Eyeballs' delay before the next address (RFC 8305, section 5).
	connectStagger = 250 * time.Millisecond
	// traceLimit bounds the cross-checks under way, so that a flood of names is no flood of queries.
	traceLimit = 64
)

// A route is one search for a way to a target.
type route struct {
	*Server
	target inspect.Target
	plain  bool
	parent *url.URL
	began  time.Time

	answer *dnscheck.Answer // nil until resolved, and behind a parent
	// restraint is why the route must stay with the answer's own addresses, if it must.
	restraint inspect.Obstacle
	// withheld is a public address that might have done, had it been allowed.
	withheld netip.Addr
}

func (s *Server) newRoute(scheme string, target inspect.Target) *route {
	r := &route{Server: s, target: target, plain: scheme != "https", began: time.Now()}
	if r.plain {
		scheme = "http"
	}
	if s.config.Parent != nil {
		r.parent = s.config.Parent(scheme, target)
	}
	if s.config.ObserveOnly {
		r.restraint = inspect.ObstacleObserveOnly
	}
	return r
}

// open returns a connected leg. Its error is a *refusal for a forbidden target, and a *failure otherwise.
func (r *route) open(ctx context.Context, before func(*leg)) (*leg, error) {
	ctx, cancel := context.WithTimeout(ctx, connectBudget)
	defer cancel()
	if r.parent != nil {
		if ip, err := netip.ParseAddr(r.target.Host); err == nil {
			if refused := r.vetAddresses(ip); refused != nil {
				return nil, refused
			}
		}
		return r.connectFirst(ctx, []*leg{{}}, before)
	}

	answer := r.resolve(ctx, r.config.Resolver.Lookup)
	r.answer = &answer
	if refused := r.vetAddresses(answer.Addresses...); refused != nil {
		return nil, refused
	}
	if len(answer.Addresses) == 0 {
		return r.withoutAddress(ctx)
	}
	return r.connectFirst(ctx, r.memory.order(r), before)
}

func (r *route) vetAddresses(addresses ...netip.Addr) *refusal {
	for _, address := range addresses {
		if objection := r.objection(address); objection != "" {
			return r.refuse(http.StatusForbidden, "forbidden", r.target.HostPort()+": "+objection)
		}
	}
	return nil
}

func (r *route) objection(address netip.Addr) string {
	return r.guard.rules.Load().objection(netip.AddrPortFrom(address, uint16(r.target.Port)))
}

// resolve looks the target up, and has a new answer cross-checked off the client's path.
func (r *route) resolve(ctx context.Context, lookup func(context.Context, string) dnscheck.Answer) dnscheck.Answer {
	answer := lookup(ctx, r.target.Host)
	if answer.Took == 0 {
		return answer
	}
	r.emit(inspect.Timing{Step: inspect.StepDNS, Duration: answer.Took})
	if r.tracing.Load() < traceLimit {
		r.tracing.Add(1)
		r.spawn(func() {
			defer r.tracing.Add(-1)
			for _, found := range dnscheck.CrossCheck(r.config.Resolver.Trace(r.ctx, answer)) {
				r.report(found)
			}
		})
	}
	return answer
}

// connectFirst races the legs, and looks further if none connects.
func (r *route) connectFirst(ctx context.Context, legs []*leg, before func(*leg)) (*leg, error) {
	first := legs[0]
	if before != nil {
		before(first)
	}
	search := &search{route: r, first: first, queue: legs[1:], try: r.connect, connecting: true}
	winner := search.run(ctx)
	if winner == nil {
		found := r.finding(first)
		r.blame(&found, r.obstacle())
		return nil, &failure{found, inspect.ResultConnectFailed}
	}
	if winner != first {
		if winner.answer == r.answer { // Any client would have done the same, and would follow the next answer.
			r.memory.learn(r.target, &leg{address: winner.address}, first)
		} else {
			r.memory.learn(r.target, winner, first)
			r.spawn(func() { r.reportHealed(winner, first) })
		}
	}
	return winner, nil
}

// withoutAddress asks the reference resolver. Its address is used only if the
// user's own resolver is down: "no such name" is an answer, and may be a policy.
func (r *route) withoutAddress(ctx context.Context) (*leg, error) {
	found := dnscheck.Failure(r.config.Resolver.Trace(ctx, *r.answer))
	if r.config.Reference == nil {
		return nil, &failure{found, inspect.ResultDNSFailed}
	}
	opinion := r.config.Reference.Lookup(ctx, r.target.Host)
	found = withOpinion(found, opinion)
	down := r.answer.Failure == inspect.CauseResolverSilent || r.answer.Failure == inspect.CauseResolverError
	for _, address := range opinion.Addresses {
		if l := (&leg{address: address, answer: &opinion}); down && r.restraint == "" && r.mayMove(netip.Addr{}, address) {
			if r.connect(ctx, l); l.conn != nil {
				heal(&found, inspect.RemedyOtherAddress, address)
				r.report(found)
				return l, nil
			}
		}
	}
	return nil, &failure{found, inspect.ResultDNSFailed}
}

func withOpinion(found inspect.Finding, opinion dnscheck.Answer) inspect.Finding {
	for _, address := range opinion.Addresses {
		found.Evidence.SecondOpinion = append(found.Evidence.SecondOpinion, address.String())
	}
	return found
}

// connect opens l's connection. An address from the reference resolver must show the right certificate first.
func (r *route) connect(ctx context.Context, l *leg) {
	if l.fromReference() {
		if r.plain || picks(r.config.NoProbe, r.target) || !r.probeOf(l, inspect.Probe{Name: r.target.Host}).verifies(ctx) {
			l.err = errUnverified
			return
		}
	}
	l.conn, l.first, l.err = r.dial(ctx, l.address)
}

var errUnverified = errors.New("the address could not be verified")
