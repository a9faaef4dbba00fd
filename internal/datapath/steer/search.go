package steer

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
)

const (
	// Silence is how long a server may say nothing before others are tried beside it.
	Silence = 2 * time.Second
	// connectStagger is Happy Eyeballs' delay before the next address (RFC 8305, section 5).
	connectStagger = 250 * time.Millisecond
	// helloStagger is how long each further hello gets before the next joins it.
	helloStagger = time.Second
	// candidateLimit bounds what one client connection may cost in connections to servers.
	candidateLimit = 16
	// certificateRepeats is how often an address with a bad certificate is tried again, in case only some of its servers have that.
	// One that has also shown the right certificate is tried up to candidateLimit, since a deploy may hold a lock by then.
	certificateRepeats = 3
)

// A goal is what ends a search.
type goal int

const (
	goalConnection   goal = iota // a TCP connection
	goalAnswer                   // an answer to the client's hello, with no better certificate to be had
	goalOwnHandshake             // a handshake of our own that verifies
)

// A search tries a first candidate and, if that fails or is slow, others beside it:
// the rest of the answer, fresh look-ups, addresses that verified of late, the reference
// resolver, and last the first address once more. When two are silent, the first address
// is also tried with small segments. The first sound candidate wins, so a slow server still can.
type search struct {
	selection *selection
	goal      goal
	first     *candidate
	// decrypt says that only the proxy's own handshakes matter, so that a wrong certificate can be tried again.
	decrypt bool
	// try works on a candidate until it is settled or ctx ends.
	try func(ctx context.Context, c *candidate)

	queue, tried []*candidate
	// failed holds the candidates that settled and were not sound.
	failed  []*candidate
	running int
	settled chan *candidate

	lookups            int
	looking, exhausted bool
	found              chan []*candidate
}

// run tries the first candidate, which has a head start, and returns the winner or nil.
func (s *search) run(ctx context.Context) *candidate {
	return s.race(ctx, s.pace(), false)
}

// rescue is run for a first candidate that has failed already, or has had its head start.
func (s *search) rescue(ctx context.Context) *candidate {
	return s.race(ctx, 0, !s.first.listening() && !s.sound(s.first))
}

// race closes every candidate but the winner or, if there is none, the first.
func (s *search) race(ctx context.Context, headStart time.Duration, firstFailed bool) (winner *candidate) {
	ctx, cancel := context.WithCancel(ctx)
	s.settled, s.found = make(chan *candidate, candidateLimit), make(chan []*candidate, 1)
	timer := time.NewTimer(headStart)
	if firstFailed { // Its certificate must count before any other candidate settles.
		timer.Stop()
		s.tried, s.running = []*candidate{s.first}, 1
		s.settled <- s.first
	} else {
		s.launch(ctx, s.first)
	}

	for winner == nil && ctx.Err() == nil && (s.running > 0 || s.looking) {
		select {
		case c := <-s.settled:
			s.running--
			if s.sound(c) {
				winner = c
				continue
			}
			s.failed = append(s.failed, c)
		case s.queue = <-s.found:
			s.looking, s.exhausted = false, len(s.queue) == 0
		case <-timer.C:
			if s.worthShrinking() {
				small := s.first.again()
				small.small = true
				s.queue = slices.Insert(s.queue, 0, small)
			}
		case <-ctx.Done():
			continue
		}
		if next := s.next(); next != nil {
			s.launch(ctx, next)
			timer.Reset(s.pace())
		} else if !s.looking && !s.exhausted {
			s.look(ctx)
		}
	}
	timer.Stop()
	cancel()
	s.finish(winner)
	return winner
}

func (s *search) launch(ctx context.Context, c *candidate) {
	s.running, s.tried = s.running+1, append(s.tried, c)
	s.selection.config.Tasks.Go(func() {
		defer func() { s.settled <- c }()
		s.try(ctx, c)
	})
}

func (s *search) look(ctx context.Context) {
	s.looking = true
	tried, misled := s.addresses(), slices.Contains(s.failed, s.first) && s.first.wrongName()
	s.selection.config.Tasks.Go(func() {
		var candidates []*candidate
		defer func() { s.found <- candidates }()
		if len(tried) < candidateLimit {
			candidates = s.lookFurther(ctx, tried, misled)
		}
	})
}

// finish waits for the search's goroutines, whose context has ended.
func (s *search) finish(winner *candidate) {
	for ; s.running > 0; s.running-- {
		<-s.settled
	}
	if s.looking {
		<-s.found
	}
	for _, c := range s.tried {
		if c != winner && (c != s.first || winner != nil) {
			c.close()
		}
	}
}

// pace returns how long the latest candidate has to itself.
func (s *search) pace() time.Duration {
	switch {
	case s.goal == goalConnection && len(s.queue) > 0:
		return connectStagger
	case len(s.tried) <= 1 || s.goal == goalConnection:
		return Silence
	}
	return helloStagger
}

// sound reports whether c ends the search. The certificate decides: a client is
// moved away from a bad one, or to an address that the resolver does not give, only for one that verifies in full.
func (s *search) sound(c *candidate) bool {
	switch {
	case !c.connected || c.symptom().Cause != "":
		return false
	case s.goal == goalConnection:
		return true
	case s.goal == goalOwnHandshake:
		return c.secured != nil
	case c.needsProof() || c != s.first && slices.ContainsFunc(s.failed, (*candidate).misleads):
		return probe.Verified(c.seen)
	}
	return !c.misleads()
}

// next returns a candidate that can be tried at once, or nil.
func (s *search) next() (c *candidate) {
	switch {
	case len(s.tried) >= candidateLimit:
	case len(s.queue) > 0:
		c, s.queue = s.queue[0], s.queue[1:]
	case s.exhausted && s.worthRepeating():
		c = s.first.again()
		c.doubtsVerdict = slices.Contains(s.failed, s.first) && s.first.misleads()
	}
	return c
}

// worthRepeating reports whether the first address deserves another connection: a
// middlebox may have dropped only that one, or a load balancer picked its one bad server.
func (s *search) worthRepeating() bool {
	repeats := 0
	for _, c := range s.tried[1:] {
		if c.address == s.first.address && !c.small {
			repeats++
		}
	}
	switch {
	case s.goal == goalConnection || s.selection.noSteerReason != "":
		return false
	case !slices.Contains(s.failed, s.first): // It is still silent.
		return repeats == 0
	case s.first.misleads():
		return s.decrypt && s.running == 0 && (repeats < certificateRepeats || s.firstVerifiedOfLate())
	}
	symptom := s.first.symptom()
	return repeats == 0 && (symptom.Cause == inspect.CauseReset || symptom.Cause == inspect.CauseCut || symptom.Damaged())
}

func (s *search) firstVerifiedOfLate() bool {
	sel := s.selection
	return slices.ContainsFunc(sel.history.verifiedOfLate(sel.path), func(c *candidate) bool { return c.address == s.first.address })
}

// worthShrinking reports whether the first candidate and another have both been silent, as on a path that drops large packets.
func (s *search) worthShrinking() bool {
	sel := s.selection
	return s.goal != goalConnection && sel.noSteerReason == "" && s.running > 1 && !slices.Contains(s.failed, s.first) &&
		!slices.ContainsFunc(s.tried, func(c *candidate) bool { return c.small }) && !sel.config.Prober.Narrow(sel.path, s.first.address)
}

func (s *search) addresses() []netip.Addr {
	addresses := make([]netip.Addr, len(s.tried))
	for i, c := range s.tried {
		addresses[i] = c.address
	}
	return addresses
}

// culprits returns the candidates of a finished search that deserve a finding: the first, and others with a bad certificate.
func (s *search) culprits() []*candidate {
	culprits := []*candidate{s.first}
	for _, c := range s.failed {
		if c.address != s.first.address && c.misleads() {
			culprits = append(culprits, c)
		}
	}
	return culprits
}

// conclude records a search that found a better candidate than the first.
func (s *search) conclude(winner *candidate) {
	if winner == nil || winner == s.first {
		return
	}
	sel, culprits := s.selection, s.culprits()
	sel.history.prefer(sel.path, winner, culprits...)
	sel.config.Diagnoser.Healed(sel.path, winner.address, winner.small, contactsOf(culprits...))
}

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
