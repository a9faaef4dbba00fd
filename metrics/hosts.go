package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// other is the label that everything past a limit shares.
	other = "other"
	// idleAfter is how long a host goes unseen before its certificate may have
	// been renewed, and before a full table gives its label to another. Without
	// it, one flood of names would leave every later host as "other" for good.
	idleAfter = 24 * time.Hour
	// sweepEvery keeps a full table from being searched for each new name.
	sweepEvery = time.Hour
)

// A hostTable holds the numbers that have a host label. A host has some fifty
// series, nearly all zero. As children of client_golang's vectors each would
// cost hundreds of bytes, and as much again in every scrape. Here a zero is not
// stored at all, and writeTo streams the text.
type hostTable struct {
	limit    int
	results  []inspect.Result
	outcomes []inspect.Outcome

	mu        sync.Mutex // guards the rest, and every host's fields
	hosts     map[string]*host
	lastSweep time.Time
}

// A host holds one label's numbers. Times are Unix milliseconds, and 0 is never.
type host struct {
	name       string
	lastSeen   int64
	handshakes []uint64 // in the order of hostTable.results
	kinds      []kindCounts
	// expiry is in Unix seconds, and was seen at expirySeen.
	expiry, expirySeen int64
}

// kindCounts sums a host's findings of one kind.
type kindCounts struct {
	kind     inspect.Kind
	findings uint64
	retries  [3]uint64 // in the order of hostTable.outcomes
	last     [impactCount]int64
}

func newHostTable(limit int) *hostTable {
	return &hostTable{
		limit:    limit,
		results:  inspect.Results(),
		outcomes: []inspect.Outcome{inspect.Healed, inspect.Failed, inspect.Unsafe},
		hosts:    map[string]*host{},
	}
}

func (t *hostTable) addHandshake(r *inspect.Handshake) {
	result := slices.Index(t.results, r.Result)
	if result < 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.touch(r.Host, r.Time)
	h.handshakes[result]++
	if !r.Expiry.IsZero() && r.Result != inspect.ResultWrongCertificate && h.name != other {
		h.expiry, h.expirySeen = r.Expiry.Unix(), h.lastSeen
	}
}

func (t *hostTable) addFinding(f *inspect.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.touch(f.Host, f.Time)
	i := h.indexOf(f.Kind)
	if i < 0 {
		i, h.kinds = len(h.kinds), append(h.kinds, kindCounts{kind: f.Kind})
	}
	counts := &h.kinds[i]
	counts.findings++
	last := &counts.last[impactOf(f)]
	*last = max(*last, f.Time.UnixMilli())
	if outcome := slices.Index(t.outcomes, f.Outcome); outcome >= 0 {
		counts.retries[outcome]++
	}
}

// touch returns the host that counts for name, marked as seen. The caller holds t.mu.
func (t *hostTable) touch(name string, now time.Time) *host {
	h := t.hosts[name]
	if h == nil {
		h = t.admit(name, now)
	}
	h.lastSeen = max(h.lastSeen, now.UnixMilli())
	return h
}

func (t *hostTable) admit(name string, now time.Time) *host {
	if t.full() && now.Sub(t.lastSweep) >= sweepEvery {
		t.lastSweep = now
		maps.DeleteFunc(t.hosts, func(_ string, h *host) bool { return idle(h.lastSeen, now) })
	}
	if t.full() || !fitsLabel(name) {
		name = other
	}
	if t.hosts[name] == nil {
		name = strings.Clone(name) // it may be a slice of a large request
		t.hosts[name] = &host{name: name, handshakes: make([]uint64, len(t.results))}
	}
	return t.hosts[name]
}

func (t *hostTable) full() bool {
	if t.hosts[other] != nil {
		return len(t.hosts) > t.limit
	}
	return len(t.hosts) >= t.limit
}

// each calls visit with every host, by name. It passes a copy, and holds no
// lock meanwhile, so that a slow scraper cannot stall the proxy.
func (t *hostTable) each(visit func(*host)) {
	t.mu.Lock()
	hosts := slices.AppendSeq(make([]*host, 0, len(t.hosts)), maps.Values(t.hosts))
	t.mu.Unlock()
	slices.SortFunc(hosts, func(a, b *host) int { return strings.Compare(a.name, b.name) })
	var snapshot host
	for _, h := range hosts {
		t.mu.Lock()
		snapshot.copyFrom(h)
		t.mu.Unlock()
		visit(&snapshot)
	}
}

// copyFrom makes h a deep copy of source, in the memory that h already has.
func (h *host) copyFrom(source *host) {
	*h = host{
		name: source.name, lastSeen: source.lastSeen, expiry: source.expiry, expirySeen: source.expirySeen,
		handshakes: append(h.handshakes[:0], source.handshakes...),
		kinds:      append(h.kinds[:0], source.kinds...),
	}
}

func (h *host) indexOf(kind inspect.Kind) int {
	return slices.IndexFunc(h.kinds, func(c kindCounts) bool { return c.kind == kind })
}

// of returns the counts of a kind, which are zero if it was never found.
func (h *host) of(kind inspect.Kind) kindCounts {
	if i := h.indexOf(kind); i >= 0 {
		return h.kinds[i]
	}
	return kindCounts{}
}

func idle(lastSeen int64, now time.Time) bool {
	return now.Sub(time.UnixMilli(lastSeen)) > idleAfter
}

// fitsLabel reports whether name needs no escape between quotes, as no real host's does.
func fitsLabel(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || r == '"' || r == '\\'
	})
}
