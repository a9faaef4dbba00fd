package proxy

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// silence is how long a server may say nothing before others are tried beside it.
	silence = 2 * time.Second
	// helloStagger is how long each of those gets before the next joins it.
	helloStagger = time.Second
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

	queue, tried []*leg
	// failed holds the legs that settled and were not sound.
	failed  []*leg
	running int
	settled chan *leg

	lookups            int
	looking, exhausted bool
	found              chan []*leg
}

// run tries the first leg, which has a head start, and returns the winner or nil.
func (s *search) run(ctx context.Context) *leg {
	return s.race(ctx, s.pace(), false)
}

// rescue is run for a first leg that has failed already, or has had its head start.
func (s *search) rescue(ctx context.Context) *leg {
	return s.race(ctx, 0, !s.first.listening() && !s.sound(s.first))
}

// race closes every leg but the winner or, if there is none, the first.
func (s *search) race(ctx context.Context, headStart time.Duration, firstFailed bool) (winner *leg) {
	ctx, cancel := context.WithCancel(ctx)
	s.settled, s.found = make(chan *leg, legLimit), make(chan []*leg, 1)
	timer := time.NewTimer(headStart)
	if firstFailed { // Its certificate must count before any other leg settles.
		timer.Stop()
		s.tried, s.running = []*leg{s.first}, 1
		s.settled <- s.first
	} else {
		s.launch(ctx, s.first)
	}

	for winner == nil && ctx.Err() == nil && (s.running > 0 || s.looking) {
		select {
		case l := <-s.settled:
			if s.running--; s.sound(l) {
				winner = l
				continue
			}
			s.failed = append(s.failed, l)
		case s.queue = <-s.found:
			s.looking, s.exhausted = false, len(s.queue) == 0
		case <-timer.C:
			if !s.connecting {
				s.links.Vacate(s.target) // A server that takes one connection at a time may be waiting on one of ours.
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

func (s *search) launch(ctx context.Context, l *leg) {
	s.running, s.tried = s.running+1, append(s.tried, l)
	s.spawn(func() {
		defer func() { s.settled <- l }()
		s.try(ctx, l)
	})
}

func (s *search) look(ctx context.Context) {
	s.looking = true
	tried := s.addresses()
	s.spawn(func() {
		var legs []*leg
		defer func() { s.found <- legs }()
		if len(tried) < legLimit {
			legs = s.lookFurther(ctx, tried)
		}
	})
}

// finish waits for the search's goroutines, whose context has ended.
func (s *search) finish(winner *leg) {
	for ; s.running > 0; s.running-- {
		<-s.settled
	}
	if s.looking {
		<-s.found
	}
	for _, l := range s.tried {
		if l != winner && (l != s.first || winner != nil) {
			l.close()
		}
	}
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
func (s *search) next() (l *leg) {
	switch {
	case len(s.tried) >= legLimit:
	case len(s.queue) > 0:
		l, s.queue = s.queue[0], s.queue[1:]
	case s.exhausted && s.worthRepeating():
		l = &leg{address: s.first.address, answer: s.first.answer}
	}
	return l
}

// worthRepeating reports whether the first address deserves one more connection, as a middlebox may have dropped only that one.
func (s *search) worthRepeating() bool {
	if s.connecting || s.restraint != "" || slices.Contains(s.addresses()[1:], s.first.address) {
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
