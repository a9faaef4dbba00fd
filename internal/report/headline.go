package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// totals add up a report.
type totals struct {
	hosts, handshakes, plain int
	overflowed               bool // some hosts share "other", so there were more
	// healed, unhealed and suspect count faults, and unexplained counts failed handshakes that have no finding.
	healed, unhealed, suspect, unexplained int
	notes                                  map[inspect.Kind]int
}

func (r Report) totals() (t totals) {
	for _, h := range r.Hosts {
		if h.isOther() {
			t.overflowed = true
		} else {
			t.hosts++
		}
		all, _ := h.handshakes()
		t.handshakes += all
		t.plain += h.Plain
		t.unexplained += h.unexplained()
		for _, f := range h.Findings {
			t.healed += f.Healed
			switch f.health() {
			case Failed:
				t.unhealed += f.Count - f.Healed
			case Suspect:
				t.suspect += f.Count - f.Healed
			case OK:
				tally(&t.notes, f.Kind, 1)
			}
		}
	}
	return t
}

// Headline sums up r in one line: "6 hosts, 31 handshakes, 1 fault healed, 1 not".
func (r Report) Headline() string {
	t := r.totals()
	line := "no connections"
	if len(r.Hosts) > 0 {
		line = t.traffic() + ", " + t.faults() + t.asides()
	}
	return line + notices(r.Notices)
}

// notices tells the clients that the proxy refused from its own troubles, to end a headline.
func notices(counts map[string]int) (words string) {
	var refused, troubles map[string]int
	for reason, n := range counts {
		switch reason {
		case "too_many_connections", "unauthenticated", "forbidden", "bad_request":
			tally(&refused, reason, n)
		default:
			tally(&troubles, reason, n)
		}
	}
	if len(refused) > 0 {
		words += "; requests that the proxy refused: " + breakdown(refused)
	}
	if len(troubles) > 0 {
		words += "; trouble in the proxy: " + breakdown(troubles)
	}
	return words
}

func (t totals) traffic() string {
	hosts := count(t.hosts, "host")
	if t.overflowed {
		hosts = "over " + hosts
	}
	if t.handshakes == 0 && t.plain > 0 {
		return hosts + ", " + count(t.plain, "plain request")
	}
	return hosts + ", " + count(t.handshakes, "handshake")
}

func (t totals) faults() string {
	var parts []string
	switch {
	case t.healed > 0 && t.unhealed > 0:
		parts = append(parts, count(t.healed, "fault")+" healed", number(t.unhealed)+" not")
	case t.healed > 0:
		parts = append(parts, count(t.healed, "fault")+" healed")
	case t.unhealed > 0:
		parts = append(parts, count(t.unhealed, "fault")+" not healed")
	}
	if t.unexplained > 0 {
		parts = append(parts, count(t.unexplained, "failed handshake"))
	}
	if t.suspect > 0 {
		parts = append(parts, count(t.suspect, "warning"))
	}
	if len(parts) == 0 {
		return "no faults"
	}
	return strings.Join(parts, ", ")
}

// asides is all that a verdict says of findings that left the client content.
func (t totals) asides() string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(t.notes)) {
		kinds = append(kinds, string(kind))
	}
	if len(kinds) == 0 {
		return ""
	}
	return " (noted: " + strings.Join(kinds, ", ") + ")"
}
