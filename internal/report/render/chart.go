package render

import (
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

const (
	// chartHeight is the height of the tallest bar, in the units of page.html's viewBox.
	chartHeight = 100
	// shortestBar keeps one failure in sight among a thousand successes.
	shortestBar = 5
	// fewestSlots keeps the bars of a short run from being slabs.
	fewestSlots = 30
)

// A chart is a timeline as SVG. One unit of X is one bucket.
type chart struct {
	Slots          int64
	Bars           []bar
	From, To, Step string
	Peak           string
}

type bar struct {
	X     int64
	Title string
	// OK and Failed are heights. Failed handshakes are drawn at the foot.
	OK, Failed int
	// Fault is the worst fault in the bucket, or "".
	Fault report.Health
}

// newChart returns nil if there is nothing to draw.
func newChart(t report.Timeline) *chart {
	if len(t.Buckets) == 0 || t.Step <= 0 {
		return nil
	}
	peak := 1
	for _, b := range t.Buckets {
		peak = max(peak, b.OK+b.Failed)
	}
	start, slots := t.Buckets[0].Start, max(t.Width(), fewestSlots)
	c := &chart{
		Slots: slots, From: words.Stamp(start), To: words.Stamp(time.Unix(start.Unix()+slots*t.Step, 0)),
		Step: shortDuration(time.Duration(t.Step) * time.Second), Peak: words.Number(peak),
	}
	for _, b := range t.Buckets {
		failed := scale(b.Failed, peak)
		ok := min(chartHeight-failed, scale(b.OK, peak))
		c.Bars = append(c.Bars, bar{X: t.Position(b), Title: barTitle(b), OK: ok, Failed: failed, Fault: worstFault(b)})
	}
	return c
}

func scale(n, peak int) int {
	if n <= 0 {
		return 0
	}
	return max(shortestBar, n*chartHeight/peak)
}

func worstFault(b report.Bucket) report.Health {
	switch {
	case b.Unhealed > 0:
		return report.Failed
	case b.Suspect > 0:
		return report.Suspect
	case b.Healed > 0:
		return report.Healed
	}
	return ""
}

func barTitle(b report.Bucket) string {
	counts := map[string]int{}
	for what, n := range map[string]int{"ok": b.OK, "failed": b.Failed, "healed": b.Healed, "not healed": b.Unhealed, "warning": b.Suspect} {
		if n > 0 {
			counts[what] = n
		}
	}
	return words.Stamp(b.Start) + ": " + words.Breakdown(counts)
}

// shortDuration gives "10m" where Go gives "10m0s".
func shortDuration(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}
