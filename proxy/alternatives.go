package proxy

import (
	"context"
	"net/netip"
	"slices"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

// freshLookups is enough for a resolver that rotates through a few wrong answers.
const freshLookups = 3

// lookFurther returns legs to addresses that have not been tried, or none if there are no more. One call runs at a time.
func (s *search) lookFurther(ctx context.Context, tried []netip.Addr) (legs []*leg) {
	if s.parent != nil || s.restraint != "" || s.plain {
		return nil
	}
	for ctx.Err() == nil {
		if legs = s.untried(s.memory.known(s.route), tried); len(legs) > 0 || s.answer.Pinned() {
			return legs
		}
		switch s.lookups++; {
		case s.lookups <= freshLookups:
			s.lookAgain(ctx)
		case s.lookups == freshLookups+1 && s.config.Reference != nil:
			return s.untried(legsOf(new(s.config.Reference.Lookup(ctx, s.target.Host))), tried)
		default:
			return nil
		}
	}
	return nil
}

// lookAgain gives a resolver that has gone silent one share of the search's time, and leaves the rest to the reference.
func (s *search) lookAgain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, helloStagger)
	defer cancel()
	if answer := s.resolve(ctx, s.config.Resolver.Fresh); len(answer.Addresses) > 0 {
		s.memory.addLead(s.target, &answer)
	} else if ctx.Err() != nil {
		s.lookups = freshLookups
	}
}

func (s *search) untried(legs []*leg, tried []netip.Addr) []*leg {
	return slices.DeleteFunc(legs, func(l *leg) bool {
		return slices.Contains(tried, l.address) || !s.mayMove(s.first.address, l.address)
	})
}

func legsOf(answer *dnscheck.Answer) []*leg {
	legs := make([]*leg, len(answer.Addresses))
	for i, address := range answer.Addresses {
		legs[i] = &leg{address: address, answer: answer}
	}
	return legs
}

// mayMove reports whether a client that was meant for one address may be taken to another.
func (r *route) mayMove(from, to netip.Addr) bool {
	if r.objection(to) != "" {
		return false
	}
	allowed := dnscheck.MayMove(from, to, r.config.AllowPublicFallback)
	if !allowed {
		r.withheld = to
	}
	return allowed
}

// obstacle says why a search found nothing.
func (r *route) obstacle() inspect.Obstacle {
	switch {
	case r.restraint != "":
		return r.restraint
	case r.parent != nil:
		return inspect.ObstacleParent
	case r.answer.Pinned():
		return inspect.ObstaclePinned
	case r.withheld.IsValid():
		return inspect.ObstacleWouldGoPublic
	}
	return inspect.ObstacleNoBetterAddress
}
