package proxy

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// silence is how long a server may say nothing before others are tried beside it.
	silence = 2 * time.Second
	// helloStagger is how long each of those gets before the next joins it.
	helloStagger = time.Second
	// freshLookups is enough for a resolver that rotates through a few wrong answers.
	freshLookups = 3
	// legLimit bounds what one client connection may cost in connections to servers.
	legLimit = 16
)

// A search tries a first leg and, if that fails or is slow, others beside it:
// the rest of the answer, fresh look-ups, the reference resolver, and last the
// first address once more. The first sound leg wins, so a slow server still can.
type search struct {
	*route
	first *leg
	// try works on a leg until it is settled or ctx ends.
	try func(ctx context.Context, l *leg)
	// connecting says that the goal is a TCP connection, not a handshake.
	connecting bool
	// ownTLS says that the handshake is ours, so that only a verified one will do.
	ownTLS bool

	queue   []*leg
	tried   []*leg
	lookups int
	// failed holds the legs that settled and were not sound.
	failed []*leg
}

// run returns the winner, or nil. It closes every other leg but the first, which has been waited for already.
func (s *search) run(ctx context.Context, waited time.Duration) (winner *leg) {
	ctx, cancel := context.WithCancel(ctx)
	settled, found := make(chan *leg, legLimit+1), make(chan []*leg, 1)
	running, looking, exhausted := 0, false, false
	timer := time.NewTimer(s.pace() - waited)
	launch := func(l *leg) {
		running, s.tried = running+1, append(s.tried, l)
		s.spawn(func() {
			defer func() { settled <- l }()
			s.try(ctx, l)
		})
	}
	launch(s.first)

	for winner == nil && ctx.Err() == nil && (running > 0 || looking) {
		select {
		case l := <-settled:
			if running--; s.sound(l) {
				winner = l
				continue
			}
			s.failed = append(s.failed, l)
		case legs := <-found:
			s.queue, looking, exhausted = legs, false, len(legs) == 0
		case <-timer.C:
		case <-ctx.Done():
			continue
		}
		if next := s.next(exhausted); next != nil {
			launch(next)
			timer.Reset(s.pace())
		} else if !looking && !exhausted {
			looking = true
			tried := s.addresses()
			s.spawn(func() {
				var legs []*leg
				defer func() { found <- legs }()
				legs = s.lookFurther(ctx, tried)
			})
		}
	}

	cancel()
	timer.Stop()
	for ; running > 0; running-- {
		<-settled
	}
	if looking {
		<-found
	}
	for _, l := range s.tried {
		if l != winner && (l != s.first || winner != nil) {
			l.close()
		}
	}
	return winner
}

// pace returns how long the latest leg has to itself.
func (s *search) pace() time.Duration {
	switch {
	case s.connecting && len(s.queue) > 0:
		return connectStagger
	case len(s.tried) <= 1 || s.connecting:
		return silence
	}
	return helloStagger
}

// sound reports whether l ends the search. The certificate decides: a client is
// moved away from a bad one, or to the reference resolver's address, only for one that verifies in full.
func (s *search) sound(l *leg) bool {
	switch {
	case l.conn == nil || l.symptom().Cause != "":
		return false
	case s.connecting:
		return true
	case s.ownTLS:
		return l.secured != nil
	case l.fromReference() || l != s.first && slices.ContainsFunc(s.failed, (*leg).misleads):
		return l.seen != nil && l.seen.Fault() == ""
	}
	return !l.misleads()
}

// misleads reports whether another address may have a better certificate. An unknown issuer is the client's to judge.
func (l *leg) misleads() bool {
	fault := l.certificateFault()
	return fault == inspect.WrongCertificate || fault == inspect.ExpiredCertificate
}

// next returns a leg that can be tried at once, or nil.
func (s *search) next(exhausted bool) (l *leg) {
	switch {
	case len(s.tried) >= legLimit:
	case len(s.queue) > 0:
		l, s.queue = s.queue[0], s.queue[1:]
	case exhausted && s.worthRepeating():
		l = &leg{address: s.first.address, answer: s.first.answer}
	}
	return l
}

// worthRepeating reports whether the first address deserves one more connection, as a middlebox may have dropped only that one.
func (s *search) worthRepeating() bool {
	if s.connecting || slices.Contains(s.addresses()[1:], s.first.address) {
		return false
	}
	if !slices.Contains(s.failed, s.first) {
		return true // It is still silent.
	}
	symptom := s.first.symptom()
	return symptom.Cause == inspect.CauseReset || symptom.Cause == inspect.CauseCut || symptom.Damaged()
}

func (s *search) addresses() []netip.Addr {
	addresses := make([]netip.Addr, len(s.tried))
	for i, l := range s.tried {
		addresses[i] = l.address
	}
	return addresses
}

// lookFurther returns legs to addresses that have not been tried, or none if there are no more. One call runs at a time.
func (s *search) lookFurther(ctx context.Context, tried []netip.Addr) (legs []*leg) {
	if s.parent != nil || s.restraint != "" || s.plain {
		return nil
	}
	for len(legs) == 0 && ctx.Err() == nil {
		// Another client's search may have found the way meanwhile.
		if legs = s.untried(s.memory.order(s.route), tried); len(legs) > 0 || s.answer.Pinned() {
			break
		}
		var answer dnscheck.Answer
		switch s.lookups++; {
		case s.lookups <= freshLookups:
			if answer = s.lookAgain(ctx); len(answer.Addresses) == 0 {
				s.lookups = freshLookups // Leave the time to the reference resolver.
			}
		case s.lookups == freshLookups+1 && s.config.Reference != nil:
			answer = s.config.Reference.Lookup(ctx, s.target.Host)
		default:
			return nil
		}
		legs = s.untried(legsOf(&answer), tried)
	}
	return legs
}

// lookAgain gives a resolver that has gone silent no more than its share of the search.
func (s *search) lookAgain(ctx context.Context) dnscheck.Answer {
	ctx, cancel := context.WithTimeout(ctx, helloStagger)
	defer cancel()
	return s.resolve(ctx, s.config.Resolver.Fresh)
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
