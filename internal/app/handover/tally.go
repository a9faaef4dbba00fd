package handover

import (
	"math/bits"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// A Tally folds a run's handshakes and transfers into groups that are alike, so that
// a hand-over grows with the number of hosts and not of connections. The zero value is empty.
type Tally struct {
	mu     sync.Mutex
	groups map[likeness]*group
	order  []*group
}

// A likeness is what the records of a group share.
type likeness struct {
	handshake inspect.Handshake
	// speed is the binary logarithm of a handshake's duration, which keeps the shape of a histogram.
	speed    int
	transfer inspect.Transfer
}

type group struct {
	likeness
	count          int
	last           time.Time
	duration       time.Duration
	sent, received int64
}

// Observe adds a handshake or a transfer.
func (t *Tally) Observe(record inspect.Record) {
	switch r := record.(type) {
	case inspect.Handshake:
		one := group{last: r.Time, duration: r.Duration}
		one.speed = bits.Len64(uint64(r.Duration.Milliseconds()))
		r.Time, r.Duration = time.Time{}, 0
		one.handshake = r
		t.add(one)
	case inspect.Transfer:
		one := group{last: r.Time, sent: r.Sent, received: r.Received}
		dropped := report.DroppedDownload(&r) // Decided now, since a group keeps only the sum of its bytes.
		one.transfer = inspect.Transfer{Target: r.Target, Address: r.Address, Intercepted: r.Intercepted, Plain: r.Plain, Dropped: dropped}
		t.add(one)
	}
}

func (t *Tally) add(one group) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.groups[one.likeness]
	if g == nil {
		// One more than a message takes, so that the sender can tell that some were left out.
		if len(t.order) > entryLimit {
			return
		}
		if t.groups == nil {
			t.groups = map[likeness]*group{}
		}
		g = &group{likeness: one.likeness}
		t.groups[one.likeness], t.order = g, append(t.order, g)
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

// foldFindings gives the first findings an entry each. A later one adds to the count of one that is like it, if there is one.
func foldFindings(findings []inspect.Finding) (entries []entry) {
	type likeness struct {
		target   inspect.Target
		kind     inspect.Kind
		severity inspect.Severity
		outcome  inspect.Outcome
		address  string
		cause    inspect.Cause
		remedy   inspect.Remedy
	}
	latest := map[likeness]int{}
	for _, f := range findings {
		like := likeness{f.Target, f.Kind, f.Severity, f.Outcome, f.Evidence.Address, f.Evidence.Cause, f.Evidence.Remedy}
		if i, ok := latest[like]; ok && len(entries) >= detailLimit {
			entries[i].Count++
			entries[i].Finding.Time = f.Time
			continue
		}
		f.Summary, f.Advice, f.Command = "", "", "" // The receiver writes its own.
		latest[like], entries = len(entries), append(entries, entry{Finding: &f, Count: 1})
	}
	return entries
}
