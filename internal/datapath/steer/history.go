package steer

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
)

const (
	// answerLife covers the look-ups of searches that run at the same time.
	answerLife = 2 * time.Second
	// preferenceLife is short, so that DNS has the say again soon after it is mended.
	preferenceLife = time.Minute
	// verifiedLife outlasts the pauses of one build. Such an address is a last resort, and is verified again.
	verifiedLife = 30 * time.Minute
	// keptPerTarget bounds the answers and the verified addresses of one target.
	keptPerTarget = 8
)

// An addressHistory holds what recent connections showed of each target's addresses.
type addressHistory struct {
	preferences *ttl.Map[dial.Key, preference]
	// answers holds the latest fresh ones. A resolver that rotates may give the right one to another client's search.
	answers *ttl.Map[dial.Key, []*dnscheck.Answer]
	// verified holds the addresses that showed the right certificate, the latest first.
	verified *ttl.Map[dial.Key, []verifiedAddress]
}

// A preference is an address that worked where others had not.
type preference struct {
	good   netip.Addr
	answer *dnscheck.Answer // where good came from; nil if it counts only while the resolver still gives it
	bad    []netip.Addr
}

type verifiedAddress struct {
	address netip.Addr
	answer  *dnscheck.Answer
	at      time.Time
}

func newAddressHistory() *addressHistory {
	return &addressHistory{ttl.New[dial.Key, preference](), ttl.New[dial.Key, []*dnscheck.Answer](), ttl.New[dial.Key, []verifiedAddress]()}
}

func (h *addressHistory) prefer(path dial.Path, winner *candidate, losers ...*candidate) {
	learnt := preference{good: winner.address, answer: winner.answer}
	for _, c := range losers {
		if c.address != winner.address {
			learnt.bad = append(learnt.bad, c.address)
		}
		if !c.wrongName() {
			learnt.answer = nil
		}
	}
	if len(learnt.bad) > 0 {
		h.preferences.Put(path.Key(), learnt, preferenceLife)
	}
}

func (h *addressHistory) addAnswer(path dial.Path, answer *dnscheck.Answer) {
	h.answers.Update(path.Key(), answerLife, func(answers *[]*dnscheck.Answer) {
		same := func(old *dnscheck.Answer) bool { return slices.Equal(old.Addresses, answer.Addresses) }
		all := append(slices.DeleteFunc(slices.Clone(*answers), same), answer)
		*answers = all[max(0, len(all)-keptPerTarget):]
	})
}

// noteChosen remembers the address that served a client, if it verified.
func (h *addressHistory) noteChosen(path dial.Path, c *candidate) {
	if c.answer == nil || c.answer.Pinned() || !probe.Verified(c.seen) {
		return
	}
	h.verified.Update(path.Key(), verifiedLife, func(list *[]verifiedAddress) {
		latest := []verifiedAddress{{c.address, c.answer, time.Now()}}
		for _, old := range *list {
			if old.address != c.address && len(latest) < keptPerTarget {
				latest = append(latest, old)
			}
		}
		*list = latest
	})
}

func (h *addressHistory) verifiedOfLate(path dial.Path) (candidates []*candidate) {
	list, _ := h.verified.Get(path.Key())
	for _, v := range list {
		if time.Since(v.at) < verifiedLife {
			candidates = append(candidates, &candidate{address: v.address, answer: v.answer, remembered: true})
		}
	}
	return candidates
}

// known returns every address that the resolver has just given for the target, the likeliest first.
func (s *selection) known() []*candidate {
	known := s.ordered()
	if s.answer.Pinned() {
		return known
	}
	answers, _ := s.history.answers.Get(s.path.Key())
	for _, answer := range answers {
		for _, c := range candidatesOf(answer) {
			if !slices.ContainsFunc(known, func(other *candidate) bool { return other.address == c.address }) {
				known = append(known, c)
			}
		}
	}
	return known
}

// ordered returns the target's addresses: one that worked lately, then the answer's order, with those that failed last.
func (s *selection) ordered() []*candidate {
	candidates := candidatesOf(s.answer)
	learnt, ok := s.history.preferences.Get(s.path.Key())
	if !ok || s.noSteerReason != "" || len(candidates) == 0 {
		return candidates
	}
	misled := slices.Contains(learnt.bad, candidates[0].address)
	if learnt.answer != nil && misled && !slices.Contains(s.answer.Addresses, learnt.good) && !s.answer.Pinned() && !s.path.Plain &&
		dnscheck.MayMove(candidates[0].address, learnt.good, s.config.AllowPublicFallback) {
		candidates = append(candidates, &candidate{address: learnt.good, answer: learnt.answer})
	}
	rank := func(c *candidate) int {
		switch {
		case c.address == learnt.good:
			return 0
		case slices.Contains(learnt.bad, c.address):
			return 2
		}
		return 1
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return rank(a) - rank(b) })
	return candidates
}
