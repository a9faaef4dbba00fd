package steer

import (
	"context"
	"net/netip"
	"slices"
)

// freshLookups is enough for a resolver that rotates through a few wrong answers.
const freshLookups = 3

// lookFurther returns candidates that have not been tried, or none if there are no more. One call runs at a time.
//
// An address that the resolver no longer gives may have been retired on purpose, with its successor not listening yet.
// So it stands in only where the resolver has misled the search, to a server with a wrong certificate.
func (s *search) lookFurther(ctx context.Context, tried []netip.Addr, misled bool) []*candidate {
	sel := s.selection
	if !sel.path.ResolvesHere() || sel.noSteerReason != "" || sel.path.Plain {
		return nil
	}
	for ctx.Err() == nil {
		if known := s.untried(sel.known(), tried); len(known) > 0 || sel.answer.Pinned() {
			return known
		}
		if s.lookups < freshLookups {
			s.lookAgain(ctx)
			continue
		}
		if remembered := s.untried(sel.history.verifiedOfLate(sel.path), tried); misled && len(remembered) > 0 {
			return remembered
		}
		if s.lookups > freshLookups || sel.config.Reference == nil {
			return nil
		}
		s.lookups++
		return s.untried(candidatesOf(new(sel.config.Reference.Lookup(ctx, sel.path.Name()))), tried)
	}
	return nil
}

// lookAgain gives a resolver that has gone silent one share of the search's time, and leaves the rest to other sources.
func (s *search) lookAgain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, helloStagger)
	defer cancel()
	sel := s.selection
	s.lookups++
	if answer := sel.resolve(ctx, sel.config.Resolver.Fresh); len(answer.Addresses) > 0 {
		sel.history.addAnswer(sel.path, &answer)
	} else if ctx.Err() != nil {
		s.lookups = freshLookups
	}
}

func (s *search) untried(candidates []*candidate, tried []netip.Addr) []*candidate {
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		return slices.Contains(tried, c.address) || !s.selection.mayMove(s.first.address, c.address)
	})
}
