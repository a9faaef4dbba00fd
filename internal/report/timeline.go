package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// BucketLimit is as many bars as a chart can show.
const BucketLimit = 120

// steps are the widths of a bucket, in seconds. Each divides the next, so buckets merge exactly.
var steps = []int64{1, 2, 10, 30, 60, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// A Timeline counts handshakes and faults over time. Its buckets widen as it grows.
type Timeline struct {
	Step int64 `json:"step_seconds"`
	// Buckets is in order of time, and leaves out those that are empty.
	Buckets []Bucket `json:"buckets"`
}

// A Bucket is one step of a [Timeline].
type Bucket struct {
	Start time.Time `json:"start"`
	// OK and Failed count handshakes.
	OK     int `json:"ok,omitempty"`
	Failed int `json:"failed,omitempty"`
	// Healed, Unhealed and Suspect count faults.
	Healed   int `json:"healed,omitempty"`
	Unhealed int `json:"unhealed,omitempty"`
	Suspect  int `json:"suspect,omitempty"`
}

func (b *Bucket) add(more Bucket) {
	b.OK += more.OK
	b.Failed += more.Failed
	b.Healed += more.Healed
	b.Unhealed += more.Unhealed
	b.Suspect += more.Suspect
}

// addHandshake counts h.
func (t *Timeline) addHandshake(h *inspect.Handshake) {
	if h.Result.Failed() {
		t.add(h.Time, Bucket{Failed: 1})
	} else {
		t.add(h.Time, Bucket{OK: 1})
	}
}

// addFinding counts f, unless it is a note.
func (t *Timeline) addFinding(f *inspect.Finding) {
	if faults := faultsOf(f); faults != (Faults{}) {
		t.add(f.Time, Bucket{Healed: faults.Healed, Unhealed: faults.Failed, Suspect: faults.Suspect})
	}
}

// merge adds the counts of other. The buckets end up no narrower than either's.
func (t *Timeline) merge(other Timeline) {
	t.Step = max(t.Step, min(other.Step, steps[0]))
	for t.Step < min(other.Step, steps[len(steps)-1]) {
		t.widen()
	}
	for _, b := range other.Buckets {
		t.add(b.Start, b)
	}
}

func (t *Timeline) add(when time.Time, counts Bucket) {
	if when.Unix() <= 0 {
		return
	}
	t.Step = max(t.Step, steps[0])
	start := t.floor(when)
	at, found := len(t.Buckets)-1, true
	if at < 0 || t.Buckets[at].Start.Unix() != start {
		at, found = slices.BinarySearchFunc(t.Buckets, start, func(b Bucket, start int64) int {
			return cmp.Compare(b.Start.Unix(), start)
		})
	}
	if found {
		t.Buckets[at].add(counts)
		return
	}
	counts.Start = time.Unix(start, 0).UTC()
	t.Buckets = slices.Insert(t.Buckets, at, counts)
	for t.Width() > BucketLimit {
		t.widen()
	}
}

func (t *Timeline) floor(when time.Time) int64 { return when.Unix() / t.Step * t.Step }

// Position is the number of steps from the first bucket to b.
func (t *Timeline) Position(b Bucket) int64 {
	return (b.Start.Unix() - t.Buckets[0].Start.Unix()) / t.Step
}

// Width counts empty buckets too.
func (t *Timeline) Width() int64 { return t.Position(t.Buckets[len(t.Buckets)-1]) + 1 }

func (t *Timeline) widen() {
	if next := slices.Index(steps, t.Step) + 1; next > 0 && next < len(steps) {
		t.Step = steps[next]
	} else {
		t.Step *= 2
	}
	merged := t.Buckets[:0]
	for _, b := range t.Buckets {
		b.Start = time.Unix(t.floor(b.Start), 0).UTC()
		if n := len(merged); n > 0 && merged[n-1].Start.Equal(b.Start) {
			merged[n-1].add(b)
		} else {
			merged = append(merged, b)
		}
	}
	t.Buckets = merged
}
