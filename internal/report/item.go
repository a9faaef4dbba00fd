package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// UnexplainedKind labels failed handshakes that have no finding. It is never in the JSON.
const UnexplainedKind inspect.Kind = "failed_handshakes"

// An Item is a finding together with its host: one block of a verdict.
type Item struct {
	Finding
	Target inspect.Target
	Health Health
	// Recovered is since when the host of a failure has been working again.
	Recovered time.Time
}

// Name is the host as it is shown.
func (i Item) Name() string { return i.Target.Name() }

// Sentence is the summary with its full stop.
func (i Item) Sentence() string {
	if i.Summary == "" || strings.HasSuffix(i.Summary, ".") || strings.HasSuffix(i.Summary, "…") {
		return i.Summary
	}
	return i.Summary + "."
}

// Route says how DNS led to the address, or is empty.
func (i Item) Route() string { return catalog.Route(i.Target.Host, i.Evidence) }

// Label is the word that heads the block.
func (i Item) Label() string {
	switch {
	case i.Health == OK:
		return "NOTE"
	case i.Rerun():
		return "RERUN"
	}
	return strings.ToUpper(i.Health.Word())
}

// Qualifier gives "probable, 3 times, 1 healed", or those parts of it that apply.
func (i Item) Qualifier() string {
	var parts []string
	if i.Confidence == inspect.Probable {
		parts = append(parts, "probable")
	}
	if i.Count > 1 {
		parts = append(parts, words.Count(i.Count, "time"))
	}
	if i.Healed > 0 && i.Healed < i.Count {
		parts = append(parts, words.Number(i.Healed)+" healed")
	}
	if i.About != "" && i.Count > 1 {
		parts = append(parts, "other hosts included")
	}
	if len(i.Agents) > 0 {
		parts = append(parts, "on "+words.List(i.Agents, 3))
	}
	return strings.Join(parts, ", ")
}

// Items has the findings of h, after its failed handshakes if no finding explains them.
func (h Host) Items() (items []Item) {
	if failed := h.unexplained(); failed > 0 {
		all, _ := h.handshakes()
		results := maps.Clone(h.Handshakes)
		maps.DeleteFunc(results, func(r inspect.Result, _ int) bool { return !r.Failed() })
		f := Finding{
			Kind: UnexplainedKind, Severity: inspect.Error, Count: 1, Seen: h.Seen,
			Summary: fmt.Sprintf("%s of %s failed: %s", words.Number(failed), words.Count(all, "handshake"), words.Breakdown(results)),
		}
		if !h.IsOther() {
			f.Advice, f.Command = "Test the host step by step.", checkCommand(h.Target)
		}
		items = append(items, Item{Finding: f, Target: h.Target, Health: Failed, Recovered: h.Recovered})
	}
	for _, f := range h.Findings {
		target := inspect.Target{Host: cmp.Or(f.About, h.Host), Port: h.Port}
		item := Item{Finding: f, Target: target, Health: f.Health()}
		if item.Health == Failed {
			item.Recovered = h.Recovered
		}
		items = append(items, item)
	}
	return items
}

// checkCommand returns "" for a name that a shell would read as more than a word, as one in a foreign report may be.
func checkCommand(t inspect.Target) string {
	if _, _, err := hostname.Parse(t.Host); err != nil {
		return ""
	}
	return "tlsmedic check " + t.Name()
}

// Items has the worst first, and notes last.
func (r Report) Items() (items []Item) {
	for _, h := range r.Hosts {
		items = append(items, h.Items()...)
	}
	slices.SortStableFunc(items, func(a, b Item) int { return a.Health.Order() - b.Health.Order() })
	return items
}

// Highlights returns up to limit of the items above a note, the worst first,
// and a line that counts the rest, or "".
func (r Report) Highlights(limit int) (items []Item, rest string) {
	return Choose(slices.DeleteFunc(r.Items(), func(i Item) bool { return i.Health == OK }), limit)
}

// Choose takes items in turns, one of each kind and health, so that a hundred of
// one fault cannot hide a single other. It keeps their order.
func Choose(items []Item, limit int) (chosen []Item, rest string) {
	if len(items) <= limit {
		return items, ""
	}
	type class struct {
		kind   inspect.Kind
		health Health
	}
	taken := map[class]int{}
	turn, queue := make([]int, len(items)), make([]int, len(items))
	for i, item := range items {
		c := class{item.Kind, item.Health}
		turn[i], queue[i] = taken[c], i
		taken[c]++
	}
	slices.SortStableFunc(queue, func(a, b int) int { return turn[a] - turn[b] })
	slices.Sort(queue[:limit])
	for _, i := range queue[:limit] {
		chosen = append(chosen, items[i])
	}
	left := map[inspect.Kind]int{}
	for _, i := range queue[limit:] {
		left[items[i].Kind]++
	}
	return chosen, fmt.Sprintf("And %s more: %s.", words.Number(len(items)-limit), words.Breakdown(left))
}
