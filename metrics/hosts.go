package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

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
	// faultTenure is how long a fault holds its host's label against newer faults. It outlasts the alerts' windows.
	faultTenure = time.Hour
)

var (
	results  = inspect.Results()
	impacts  = [...]inspect.Impact{inspect.ImpactFailed, inspect.ImpactSuspect, inspect.ImpactHealed, inspect.ImpactHarmless}
	outcomes = [...]inspect.Outcome{inspect.Healed, inspect.Failed, inspect.Unsafe}
)

// A hostTable holds the numbers that have a host label. A host has some fifty
// series, nearly all zero, so they are made for each scrape and not kept in vectors.
type hostTable struct {
	limit int

	mu        sync.Mutex // guards the rest, and every host's fields
	hosts     map[string]*host
	lastSweep time.Time
}

// A host holds one label's numbers. Times are Unix milliseconds, and 0 is never.
type host struct {
	name                string
	lastSeen, lastFault int64
	handshakes          []uint64 // in the order of results
	dropped             uint64
	kinds               map[inspect.Kind]kindCounts
	// expiry is in Unix seconds, and was seen at expirySeen.
	expiry, expirySeen int64
}

// kindCounts sums a host's findings of one kind.
type kindCounts struct {
	findings uint64
	retries  [len(outcomes)]uint64
	last     [len(impacts)]int64
}

func newHostTable(limit int) *hostTable { return &hostTable{limit: limit, hosts: map[string]*host{}} }

func (t *hostTable) addHandshake(r *inspect.Handshake) {
	result := slices.Index(results, r.Result)
	if result < 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.touch(r.Host, r.Time, r.Result.Failed())
	h.handshakes[result]++
	if !r.Expiry.IsZero() && r.Result != inspect.ResultWrongCertificate && h.name != other {
		h.expiry, h.expirySeen = r.Expiry.Unix(), h.lastSeen
	}
}

func (t *hostTable) addDropped(r *inspect.Transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.touch(r.Host, r.Time, false).dropped++
}

func (t *hostTable) addFinding(f *inspect.Finding, faults int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	impact := slices.Index(impacts[:], f.Impact())
	h := t.touch(f.Host, f.Time, f.Impact() != inspect.ImpactHarmless)
	counts := h.kinds[f.Kind]
	counts.findings += uint64(faults)
	counts.last[impact] = max(counts.last[impact], f.Time.UnixMilli())
	if outcome := slices.Index(outcomes[:], f.Outcome); outcome >= 0 {
		counts.retries[outcome] += uint64(faults)
	}
	h.kinds[f.Kind] = counts
}

// touch returns the host that counts for name, marked as seen. The caller holds t.mu.
func (t *hostTable) touch(name string, now time.Time, fault bool) *host {
	h := t.hosts[name]
	if h == nil {
		h = t.admit(name, now, fault)
	}
	h.lastSeen = max(h.lastSeen, now.UnixMilli())
	if fault {
		h.lastFault = h.lastSeen
	}
	return h
}

func (t *hostTable) admit(name string, now time.Time, fault bool) *host {
	if !fitsLabel(name) {
		return t.named(other)
	}
	if t.full() && now.Sub(t.lastSweep) >= sweepEvery {
		t.lastSweep = now
		maps.DeleteFunc(t.hosts, func(_ string, h *host) bool { return idle(h.lastSeen, now) })
	}
	if t.full() && fault {
		t.evict(now)
	}
	if t.full() {
		return t.named(other)
	}
	return t.named(name)
}

func (t *hostTable) named(name string) *host {
	if t.hosts[name] == nil {
		name = strings.Clone(name) // It may be a slice of a large request.
		t.hosts[name] = &host{name: name, handshakes: make([]uint64, len(results)), kinds: map[inspect.Kind]kindCounts{}}
	}
	return t.hosts[name]
}

// evict folds the least busy host that has no recent fault into "other", where its counts make the smallest step.
func (t *hostTable) evict(now time.Time) {
	var quietest *host
	for _, h := range t.hosts {
		healthy := h.name != other && now.Sub(time.UnixMilli(h.lastFault)) > faultTenure
		if healthy && (quietest == nil || slices.Max(h.handshakes) < slices.Max(quietest.handshakes)) {
			quietest = h
		}
	}
	if quietest != nil {
		delete(t.hosts, quietest.name)
		t.named(other).absorb(quietest)
	}
}

// absorb takes over the counts of gone, and not its times, which belong to no host now.
func (h *host) absorb(gone *host) {
	h.lastSeen = max(h.lastSeen, gone.lastSeen)
	h.dropped += gone.dropped
	for i, n := range gone.handshakes {
		h.handshakes[i] += n
	}
	for kind, more := range gone.kinds {
		counts := h.kinds[kind]
		counts.findings += more.findings
		for i, n := range more.retries {
			counts.retries[i] += n
		}
		h.kinds[kind] = counts
	}
}

func (t *hostTable) full() bool {
	if t.hosts[other] != nil {
		return len(t.hosts) > t.limit
	}
	return len(t.hosts) >= t.limit
}

// snapshot copies the hosts, so that a scrape holds up no connection.
func (t *hostTable) snapshot() []host {
	t.mu.Lock()
	defer t.mu.Unlock()
	hosts := make([]host, 0, len(t.hosts))
	for _, h := range t.hosts {
		copied := *h
		copied.handshakes, copied.kinds = slices.Clone(h.handshakes), maps.Clone(h.kinds)
		hosts = append(hosts, copied)
	}
	return hosts
}

func idle(lastSeen int64, now time.Time) bool {
	return now.Sub(time.UnixMilli(lastSeen)) > idleAfter
}

// fitsLabel keeps out what client_golang would panic on, and the empty value, which means no label.
func fitsLabel(name string) bool { return name != "" && utf8.ValidString(name) }
