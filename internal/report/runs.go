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
	own   Run
	named bool
	// others holds the latest runs that were handed over or merged, and the clients on other machines.
	others *simplelru.LRU[runKey, *Run]
}

// A runKey is a run's ID or, for one that has none, its agent.
type runKey struct{ id, agent string }

func keyOf(run *Run) runKey {
	if run.ID != "" {
		return runKey{id: run.ID}
	}
	return runKey{agent: run.Who()}
}

func newRunTable(limit int) runTable {
	others, _ := simplelru.NewLRU[runKey, *Run](limit, nil) // fails only for a size below 1
	return runTable{others: others}
}

func (t *runTable) setOwn(run Run) {
	run.Seen, run.Tally = t.own.Seen, t.own.Tally
	t.own, t.named = run, true
}

// of returns the entry of another's run, which starts with no faults.
func (t *runTable) of(run *Run) *Run {
	entry, known := t.others.Get(keyOf(run))
	if !known {
		entry = new(*run)
		entry.Tally = Tally{}
		t.others.Add(keyOf(run), entry)
	}
	return entry
}

// owner returns the entry that a record counts for, given the run that handed it over, if any, and its client's address.
func (t *runTable) owner(run *Run, client string) *Run {
	if run != nil {
		return t.of(run)
	}
	if source := Remote(client); source != "" {
		return t.of(&Run{Source: source})
	}
	return &t.own
}

func addFaults(run *Run, kind inspect.Kind, faults Faults, seen Seen) {
	if faults == (Faults{}) {
		return
	}
	if run.Faults == nil {
		run.Faults = map[inspect.Kind]Faults{}
	}
	if _, known := run.Faults[kind]; known || len(run.Faults) < tallyLimit {
		run.Faults[kind] = run.Faults[kind].Plus(faults)
	}
	run.FaultsSeen.Cover(seen)
}

func (t *runTable) snapshot() (runs []Run) {
	entries := t.others.Values()
	// A daemon that only passes on the traffic of others is no agent.
	if t.named && (len(entries) == 0 || len(t.own.Faults) > 0 || t.own.Dropped > 0) {
		entries = append(entries, &t.own)
	}
	for _, entry := range entries {
		run := *entry
		run.Faults = maps.Clone(entry.Faults)
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.ID, b.ID)) })
	return runs
}
