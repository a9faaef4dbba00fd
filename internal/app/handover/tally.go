package handover

import (
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A Tally folds a run's records into groups that are alike, so that
// a handover grows with the number of hosts and not of connections. The zero value is empty.
type Tally struct {
	mu       sync.Mutex
	groups   map[groupKey]*group
	order    []*group
	findings []*entry
	alike    map[findingKey]*entry
}

// A groupKey is what the records of a group share.
type groupKey struct {
	handshake inspect.Handshake
	// speed is the binary logarithm of a handshake's duration, which keeps the shape of a histogram.
	speed    int
	transfer inspect.Transfer
}

type group struct {
	groupKey
	count          int
	last           time.Time
	duration       time.Duration
	sent, received int64
}

// Observe adds a finding, a handshake or a transfer.
func (t *Tally) Observe(record inspect.Record) {
	switch r := record.(type) {
	case inspect.Finding:
		t.addFinding(r)
	case inspect.Handshake:
		one := group{last: r.Time, duration: r.Duration}
		one.speed = bits.Len64(uint64(r.Duration.Milliseconds()))
		r.Time, r.Duration = time.Time{}, 0
		one.handshake = r
		t.add(one)
	case inspect.Transfer:
		one := group{last: r.Time, sent: r.Sent, received: r.Received}
		dropped := r.DroppedDownload() // Decided now, since a group keeps only the sum of its bytes.
		one.transfer = inspect.Transfer{Target: r.Target, Address: r.Address, Intercepted: r.Intercepted, Plain: r.Plain, Dropped: dropped}
		t.add(one)
	}
}

func (t *Tally) add(one group) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.groups[one.groupKey]
	if g == nil {
		// One more than a message takes, so that the sender can tell that some were left out.
		if len(t.order) > entryLimit {
			return
		}
		if t.groups == nil {
			t.groups = map[groupKey]*group{}
		}
		g = &group{groupKey: one.groupKey}
		t.groups[one.groupKey], t.order = g, append(t.order, g)
	}
	g.count++
	g.last = one.last
	g.duration += one.duration
	g.sent += one.sent
	g.received += one.received
}

func (t *Tally) entries() []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make([]entry, len(t.order))
	for i, g := range t.order {
		if handshake := g.handshake; handshake.Result != "" {
			handshake.Time, handshake.Duration = g.last, g.duration/time.Duration(g.count)
			all[i] = entry{Handshake: &handshake, Count: g.count}
			continue
		}
		transfer := g.transfer
		transfer.Time, transfer.Sent, transfer.Received = g.last, g.sent, g.received
		all[i] = entry{Transfer: &transfer, Count: g.count}
	}
	return all
}

// detailLimit is how many of a run's findings keep all of their own evidence.
const detailLimit = 50

// A findingKey is what the findings of one entry share.
type findingKey struct {
	target   inspect.Target
	kind     inspect.Kind
	severity inspect.Severity
	outcome  inspect.Outcome
	address  string
	cause    inspect.Cause
	remedy   inspect.Remedy
}

// addFinding gives the first findings an entry each. A later one adds to the count of one that is like it, if there is one.
func (t *Tally) addFinding(f inspect.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := findingKey{f.Target, f.Kind, f.Severity, f.Outcome, f.Evidence.Address, f.Evidence.Cause, f.Evidence.Remedy}
	if e := t.alike[key]; e != nil && len(t.findings) >= detailLimit {
		e.Count, e.Finding.Time = e.Count+1, f.Time
		return
	}
	if t.alike == nil {
		t.alike = map[findingKey]*entry{}
	}
	if len(t.findings) == 2*entryLimit { // A message takes only the latest.
		t.findings = slices.Clone(t.findings[entryLimit-1:])
		clear(t.alike)
	}
	f.Summary, f.Advice, f.Command = "", "", "" // The receiver writes its own.
	t.alike[key] = &entry{Finding: &f, Count: 1}
	t.findings = append(t.findings, t.alike[key])
}
