package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A runTable counts faults by who met them.
type runTable struct {
	// own takes the records of clients on this machine. It is reported only once named.
	own   runEntry
	named bool
	// others holds the latest runs that were handed over or merged, and the clients on other machines.
	others *simplelru.LRU[runKey, *runEntry]
}

// visitLimit is more hosts than a build goes to.
const visitLimit = 128

// allVisitsLimit bounds the visits of all runs together, at about 50 MiB if each has a fault.
const allVisitsLimit = 100_000

// A runEntry is a run that is still growing.
type runEntry struct {
	Run
	// visits holds limit hosts, and as many more that have a fault.
	visits map[inspect.Target]*Visit
	limit  int
	// spare takes what does not fit.
	spare Visit
}

func (e *runEntry) visit(target inspect.Target, fault bool) *Visit {
	if v := e.visits[target]; v != nil {
		return v
	}
	if len(e.visits) >= 2*e.limit || !fault && len(e.visits) >= e.limit {
		return &e.spare
	}
	if e.visits == nil {
		e.visits = map[inspect.Target]*Visit{}
	}
	e.visits[target] = &Visit{Target: target}
	return e.visits[target]
}

// A runKey is a run's ID or, for one that has none, its agent.
type runKey struct{ id, agent string }

func keyOf(run *Run) runKey {
	if run.ID != "" {
		return runKey{id: run.ID}
	}
	return runKey{agent: run.Who()}
}

func newRunTable(limit, hosts int) runTable {
	others, _ := simplelru.NewLRU[runKey, *runEntry](limit, nil) // It fails only for a size below one.
	return runTable{others: others, own: runEntry{limit: hosts}}
}

func (t *runTable) setOwn(run Run) {
	run.Seen, run.Tally = t.own.Seen, t.own.Tally
	t.own.Run, t.named = run, true
}

// of returns the entry of another's run, which starts with no faults.
func (t *runTable) of(run *Run) *runEntry {
	entry, known := t.others.Get(keyOf(run))
	if !known {
		entry = &runEntry{Run: *run, limit: visitLimit}
		entry.Tally = Tally{}
		t.others.Add(keyOf(run), entry)
	}
	return entry
}

// trim forgets the oldest runs while there are too many visits.
func (t *runTable) trim() {
	visits := 0
	for _, entry := range t.others.Values() {
		visits += len(entry.visits)
	}
	for visits > allVisitsLimit {
		_, oldest, _ := t.others.RemoveOldest()
		visits -= len(oldest.visits)
	}
}

// owner returns the entry that a record counts for, given the run that handed it over, if any, and its client's address.
func (t *runTable) owner(run *Run, client string) *runEntry {
	if run != nil {
		return t.of(run)
	}
	if source := Remote(client); source != "" {
		return t.of(&Run{Source: source})
	}
	return &t.own
}

func (e *runEntry) addFaults(kind inspect.Kind, faults Faults, seen Seen) {
	if countFaults(&e.Faults, kind, faults) {
		e.FaultsSeen.cover(seen)
	}
}

func (t *runTable) snapshot() (runs []Run) {
	entries := t.others.Values()
	if len(entries) == 0 || t.named && (len(t.own.Faults) > 0 || t.own.Dropped > 0) || t.own.hasFailed() {
		entries = append(entries, &t.own)
	}
	for _, entry := range entries {
		run := entry.Run
		run.Faults = maps.Clone(entry.Faults)
		for _, v := range entry.visits {
			run.Visits = append(run.Visits, *v)
			run.Visits[len(run.Visits)-1].Faults = maps.Clone(v.Faults)
		}
		slices.SortFunc(run.Visits, func(a, b Visit) int { return byName(Host{Target: a.Target}, Host{Target: b.Target}) })
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.ID, b.ID)) })
	return runs
}

func (e *runEntry) hasFailed() bool {
	for _, v := range e.visits {
		if !v.Failed.IsZero() {
			return true
		}
	}
	return false
}
