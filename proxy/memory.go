package proxy

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// tableSize bounds each of the proxy's tables. Losing an entry costs a probe or a search, no more.
	tableSize = 4096
	// lessonLife is short, so that DNS has the say again soon after it is mended.
	lessonLife = time.Minute
)

// A table is a bounded map whose entries lapse. It is safe for concurrent use.
type table[K comparable, V any] struct {
	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
}

type entry[V any] struct {
	value V
	until time.Time
}

func newTable[K comparable, V any]() *table[K, V] {
	entries, _ := simplelru.NewLRU[K, entry[V]](tableSize, nil) // It fails only for a size below 1.
	return &table[K, V]{entries: entries}
}

func (t *table[K, V]) get(key K) (value V, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e, ok := t.entries.Get(key); ok && time.Now().Before(e.until) {
		return e.value, true
	}
	return value, false
}

func (t *table[K, V]) put(key K, value V, life time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Add(key, entry[V]{value, time.Now().Add(life)})
}

func (t *table[K, V]) forget(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Remove(key)
}

// A memory holds what recent searches taught.
type memory struct {
	lessons *table[inspect.Target, lesson]
	// tolerated holds the targets whose clients were content with a certificate that no search could better.
	tolerated *table[inspect.Target, struct{}]
}

// A lesson is an address that worked where others had not.
type lesson struct {
	good   netip.Addr
	answer *dnscheck.Answer // where good came from
	bad    []netip.Addr
}

func newMemory() *memory {
	return &memory{newTable[inspect.Target, lesson](), newTable[inspect.Target, struct{}]()}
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

// order returns legs to the route's addresses: one that worked lately, then the answer's order, with those that failed last.
func (m *memory) order(r *route) []*leg {
	legs := legsOf(r.answer)
	learnt, ok := m.lessons.get(r.target)
	if !ok || r.restraint != "" {
		return legs
	}
	if len(legs) > 0 && !slices.Contains(r.answer.Addresses, learnt.good) && !r.answer.Pinned() && !r.plain &&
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
