package proxy

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// leadLife and leadLimit cover the look-ups of searches that run at the same time.
	leadLife  = 2 * time.Second
	leadLimit = 8
	// lessonLife is short, so that DNS has the say again soon after it is mended.
	lessonLife = time.Minute
)

// A memory holds what recent searches taught.
type memory struct {
	lessons *table[inspect.Target, lesson]
	// leads holds the latest fresh answers. A resolver that rotates may give the right one to another client's search.
	leads *table[inspect.Target, []*dnscheck.Answer]
	// tolerated holds the targets whose clients were content with a certificate that no search could better.
	tolerated *table[inspect.Target, struct{}]
}

// A lesson is an address that worked where others had not.
type lesson struct {
	good   netip.Addr
	answer *dnscheck.Answer // where good came from; nil if it counts only while the resolver still gives it
	bad    []netip.Addr
}

func newMemory() *memory {
	return &memory{newTable[inspect.Target, lesson](), newTable[inspect.Target, []*dnscheck.Answer](), newTable[inspect.Target, struct{}]()}
}

func (m *memory) learn(target inspect.Target, winner *leg, losers ...*leg) {
	learnt := lesson{good: winner.address, answer: winner.answer}
	for _, l := range losers {
		if l.address != winner.address {
			learnt.bad = append(learnt.bad, l.address)
		}
	}
	if len(learnt.bad) > 0 {
		m.lessons.put(target, learnt, lessonLife)
	}
}

func (m *memory) addLead(target inspect.Target, answer *dnscheck.Answer) {
	m.leads.update(target, leadLife, func(leads *[]*dnscheck.Answer) {
		same := func(lead *dnscheck.Answer) bool { return slices.Equal(lead.Addresses, answer.Addresses) }
		all := append(slices.DeleteFunc(slices.Clone(*leads), same), answer)
		*leads = all[max(0, len(all)-leadLimit):]
	})
}

// known returns legs to every address that the route's target has had of late, the likeliest first.
func (m *memory) known(r *route) []*leg {
	legs := m.order(r)
	leads, _ := m.leads.get(r.target)
	for _, lead := range leads {
		for _, l := range legsOf(lead) {
			if !r.answer.Pinned() && !slices.ContainsFunc(legs, func(other *leg) bool { return other.address == l.address }) {
				legs = append(legs, l)
			}
		}
	}
	return legs
}

// order returns legs to the route's addresses: one that worked lately, then the answer's order, with those that failed last.
func (m *memory) order(r *route) []*leg {
	legs := legsOf(r.answer)
	learnt, ok := m.lessons.get(r.target)
	if !ok || r.restraint != "" {
		return legs
	}
	if len(legs) > 0 && learnt.answer != nil && !slices.Contains(r.answer.Addresses, learnt.good) && !r.answer.Pinned() && !r.plain &&
		dnscheck.MayMove(legs[0].address, learnt.good, r.config.AllowPublicFallback) {
		legs = append(legs, &leg{address: learnt.good, answer: learnt.answer})
	}
	rank := func(l *leg) int {
		switch {
		case l.address == learnt.good:
			return 0
		case slices.Contains(learnt.bad, l.address):
			return 2
		}
		return 1
	}
	slices.SortStableFunc(legs, func(a, b *leg) int { return rank(a) - rank(b) })
	return legs
}
