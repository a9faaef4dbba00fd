package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// Totals add up a report.
type Totals struct {
	Hosts, Handshakes, Plain int
	Overflowed               bool // there were more hosts than "other" names
	Faults
	// Unexplained counts the failed handshakes that have no finding.
	Unexplained int
	Notes       map[inspect.Kind]int
}

// Totals adds up the hosts.
func (r Report) Totals() Totals {
	t := Totals{Notes: map[inspect.Kind]int{}}
	for _, h := range r.Hosts {
		if h.IsOther() {
			t.Hosts += len(h.Holds)
			t.Overflowed = h.Partial || len(h.Holds) == 0
		} else if !h.isGateway() {
			t.Hosts++
		}
		all, _ := h.handshakes()
		t.Handshakes += all
		t.Plain += h.Plain
		t.Unexplained += h.unexplained()
		for _, f := range h.Findings {
			t.Faults = t.plus(f.faults())
			if f.Health() == OK {
				t.Notes[f.Kind]++
			}
		}
	}
	return t
}

// Headline is the summary, followed by any requests that the proxy refused and any trouble of its own.
func (r Report) Headline() string { return r.Summary() + notices(r.Notices) }

// Summary sums up the hosts in one line: "6 hosts, 31 handshakes, 1 fault healed, 1 not".
func (r Report) Summary() string {
	t := r.Totals()
	line := "no connections"
	if len(r.Hosts) > 0 {
		line = t.traffic() + ", " + cmp.Or(t.faults(), r.noFaults()) + t.asides()
	}
	if len(r.ByAgent) > 1 {
		line = words.Count(len(r.ByAgent), "agent") + ", " + line
	}
	return line
}

// noFaults never clears a command that failed, since not all of its traffic need have come through the proxy.
func (r Report) noFaults() string {
	if slices.ContainsFunc(r.Runs, Run.failed) {
		return "no fault seen in that traffic"
	}
	return "no faults"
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
	case t.Healed > 0 && t.Failed > 0:
		parts = append(parts, words.Count(t.Healed, "fault")+" healed", words.Number(t.Failed)+" not")
	case t.Healed > 0:
		parts = append(parts, words.Count(t.Healed, "fault")+" healed")
	case t.Failed > 0:
		parts = append(parts, words.Count(t.Failed, "fault")+" not healed")
	}
	if t.Unexplained > 0 {
		parts = append(parts, words.Count(t.Unexplained, "failed handshake"))
	}
	if t.Suspect > 0 {
		parts = append(parts, words.Count(t.Suspect, "warning"))
	}
	return strings.Join(parts, ", ")
}

// asides is all that a verdict says of findings that did the client no harm.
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
