package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// longestLull bounds how many successes between two failures are taken for one fault that comes and goes.
const longestLull = 10

// A Visit is how one run fared with one host.
type Visit struct {
	inspect.Target
	Faults map[inspect.Kind]Faults `json:"faults,omitempty"`
	// FaultsSeen spans the times of those.
	FaultsSeen Seen `json:"faults_seen,omitzero"`
	Course
}

// A Course works out whether a host that failed is working again. One success
// is enough after an outage, but not for a fault that has come back before, nor
// for one that struck a transfer further in than any has reached since.
type Course struct {
	Failed time.Time `json:"last_failure,omitzero"`
	// FailedAfter is the size of transfer that has failed, and Lull the most successes that came between two failures.
	FailedAfter int64 `json:"failed_after_bytes,omitempty"`
	Lull        int   `json:"lull,omitempty"`
	// Successes have followed the last failure, the first at Since. Largest is the largest of their transfers.
	Successes int       `json:"successes,omitempty"`
	Since     time.Time `json:"working_since,omitzero"`
	Largest   int64     `json:"largest_bytes,omitempty"`
}

func (c *Course) fail(at time.Time, bytes int64) {
	if c.Successes == 0 || !at.Before(c.Since) {
		if !c.Failed.IsZero() {
			c.Lull = min(max(c.Lull, c.Successes), longestLull)
		}
		if c.Successes > 0 && c.Largest >= c.FailedAfter {
			c.FailedAfter = 0
		}
		c.Successes, c.Since, c.Largest = 0, time.Time{}, 0
	}
	if c.FailedAfter = max(c.FailedAfter, bytes); at.After(c.Failed) {
		c.Failed = at.UTC()
	}
}

func (c *Course) succeed(at time.Time, handshakes int) {
	if at.After(c.Failed) && handshakes > 0 {
		c.Since, c.Successes = cmp.Or(c.Since, at.UTC()), c.Successes+handshakes
	}
}

// carry notes a whole transfer. One before the next handshake may be the very one that failed.
func (c *Course) carry(bytes int64) {
	if c.Successes > 0 {
		c.Largest = max(c.Largest, bytes)
	}
}

// then adds a later course.
func (c *Course) then(later Course) {
	if !later.Failed.IsZero() {
		c.fail(later.Failed, later.FailedAfter)
		c.Lull = max(c.Lull, later.Lull)
	}
	c.succeed(later.Since, later.Successes)
	c.carry(later.Largest)
}

// recovered returns since when the host has been working, or the zero time.
func (c Course) recovered() time.Time {
	if c.Successes <= 2*c.Lull || c.Largest < c.FailedAfter {
		return time.Time{}
	}
	return c.Since
}

// visitOf returns that of a report's only run.
func visitOf(h *Host) Visit {
	v := Visit{Target: h.Target}
	if h.Health == Failed {
		v.fail(cmp.Or(h.Recovered, h.Last.Add(time.Nanosecond)).Add(-time.Nanosecond), 0)
	}
	for _, f := range h.Findings {
		v.addFaults(f.Kind, f.faults(), f.Seen)
		if f.Health() == Failed && h.Recovered.IsZero() {
			v.fail(h.Last, f.Evidence.Offset)
		}
	}
	v.succeed(cmp.Or(h.Recovered, h.First), h.Handshakes[inspect.ResultOK]+h.Plain)
	v.carry(h.Sent + h.Received)
	return v
}

func (v *Visit) addFaults(kind inspect.Kind, faults Faults, seen Seen) {
	if countFaults(&v.Faults, kind, faults) {
		v.FaultsSeen.cover(seen)
	}
}

// A party is whose success can show that a fault of theirs is over: one agent with one set of labels.
type party struct{ agent, labels string }

func (r Run) party() party { return party{r.Who(), strings.Join(r.LabelList(), " ")} }

// courses returns how each party has fared with each host, whatever the order in which its runs were added.
func courses(runs []Run) map[inspect.Target]map[party]Course {
	type step struct {
		party  party
		course Course
	}
	steps := map[inspect.Target][]step{}
	for _, run := range runs {
		party := run.party()
		for _, v := range run.Visits {
			if run.ExitCode != nil && !v.Failed.IsZero() { // A command that a host has failed shows nothing else of it.
				v.Course = Course{Failed: v.Failed, FailedAfter: v.FailedAfter}
			}
			steps[v.Target] = append(steps[v.Target], step{party, v.Course})
		}
	}
	all := map[inspect.Target]map[party]Course{}
	for target, list := range steps {
		slices.SortStableFunc(list, func(a, b step) int {
			return cmp.Or(a.course.Failed, a.course.Since).Compare(cmp.Or(b.course.Failed, b.course.Since))
		})
		all[target] = map[party]Course{}
		for _, s := range list {
			course := all[target][s.party]
			course.then(s.course)
			all[target][s.party] = course
		}
	}
	return all
}

// recoveredSince returns since when all who failed with a host have been working with it, or the zero time.
func recoveredSince(parties map[party]Course) (since time.Time) {
	for _, course := range parties {
		switch again := course.recovered(); {
		case course.Failed.IsZero():
		case again.IsZero():
			return again
		case again.After(since):
			since = again
		}
	}
	return since
}
