package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
)

// Totals add up a report.
type Totals struct {
	Hosts, Handshakes, Plain int
	Overflowed               bool // some hosts share "other", so there were more
	// Healed, Unhealed and Suspect count faults, and Unexplained counts failed handshakes that have no finding.
	Healed, Unhealed, Suspect, Unexplained int
	Notes                                  map[inspect.Kind]int
}

// Totals adds up the hosts.
func (r Report) Totals() Totals {
	t := Totals{Notes: map[inspect.Kind]int{}}
	for _, h := range r.Hosts {
		if h.IsOther() {
			t.Overflowed = true
		} else {
			t.Hosts++
		}
		all, _ := h.handshakes()
		t.Handshakes += all
		t.Plain += h.Plain
		t.Unexplained += h.unexplained()
		for _, f := range h.Findings {
			t.Healed += f.Healed
			switch f.Health() {
			case Failed:
				t.Unhealed += f.Count - f.Healed
			case Suspect:
				t.Suspect += f.Count - f.Healed
			case OK:
				t.Notes[f.Kind]++
			}
		}
	}
	return t
}

// Headline sums up r in one line: "6 hosts, 31 handshakes, 1 fault healed, 1 not".
func (r Report) Headline() string {
	t := r.Totals()
	line := "no connections"
	if len(r.Hosts) > 0 {
		line = t.traffic() + ", " + t.faults() + t.asides()
	}
	return line + notices(r.Notices)
}

// notices tells the clients that the proxy refused from its own troubles, to end a headline.
func notices(counts map[string]int) (text string) {
	refused, troubles := map[string]int{}, map[string]int{}
	for reason, n := range counts {
		switch reason {
		case "too_many_connections", "unauthenticated", "forbidden", "bad_request":
			refused[reason] = n
		default:
			troubles[reason] = n
		}
	}
	if len(refused) > 0 {
		text += "; requests that the proxy refused: " + words.Breakdown(refused)
	}
	if len(troubles) > 0 {
		text += "; trouble in the proxy: " + words.Breakdown(troubles)
	}
	return text
}

func (t Totals) traffic() string {
	hosts := words.Count(t.Hosts, "host")
	if t.Overflowed {
		hosts = "over " + hosts
	}
	if t.Handshakes == 0 && t.Plain > 0 {
		return hosts + ", " + words.Count(t.Plain, "plain request")
	}
	return hosts + ", " + words.Count(t.Handshakes, "handshake")
}

func (t Totals) faults() string {
	var parts []string
	switch {
	case t.Healed > 0 && t.Unhealed > 0:
		parts = append(parts, words.Count(t.Healed, "fault")+" healed", words.Number(t.Unhealed)+" not")
	case t.Healed > 0:
		parts = append(parts, words.Count(t.Healed, "fault")+" healed")
	case t.Unhealed > 0:
		parts = append(parts, words.Count(t.Unhealed, "fault")+" not healed")
	}
	if t.Unexplained > 0 {
		parts = append(parts, words.Count(t.Unexplained, "failed handshake"))
	}
	if t.Suspect > 0 {
		parts = append(parts, words.Count(t.Suspect, "warning"))
	}
	if len(parts) == 0 {
		return "no faults"
	}
	return strings.Join(parts, ", ")
}

// asides is all that a verdict says of findings that left the client content.
func (t Totals) asides() string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(t.Notes)) {
		kinds = append(kinds, string(kind))
	}
	if len(kinds) == 0 {
		return ""
	}
	return " (noted: " + strings.Join(kinds, ", ") + ")"
}
