package render

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// featuredLimit is how many findings stand in each section above the hosts. Every finding is also in its host's row.
const featuredLimit = 6

// A view is a report as page.html shows it.
type view struct {
	Page
	Policy string
	Style  template.CSS
	Code   template.JS

	Tone             tone
	Headline, Period string
	// Now says how many of the hosts that failed still do, once one has recovered.
	Now       string
	Who, Link string
	Account   inspect.Account
	Tiles     []tile
	Notices   []fact
	Patterns  []report.Pattern
	Chart     *chart

	Current, Recovered featured
	Tables             []table
	Hosts              []hostView
}

// A tone is a class of page.css: a health, or recovered.
type tone string

const recovered tone = "recovered"

var tones = []tone{tone(report.Failed), tone(report.Suspect), tone(report.Healed), recovered, tone(report.OK)}

// Word is what the page calls the tone.
func (t tone) Word() string { return report.Health(t).Word() }

func toneOf(h report.Host) tone {
	if !h.Recovered.IsZero() {
		return recovered
	}
	return tone(h.Health)
}

// A tile counts the hosts of one tone.
type tile struct {
	Tone  tone
	Count string
	Empty bool
}

// featured holds the cards of a section, and a line that counts those left out.
type featured struct {
	Cards []card
	Rest  string
}

type card struct {
	report.Item
	// ID lets a live page keep the card in place while others come and go.
	ID          string
	Tone        tone
	Badge, When string
	Path        []stop
}

func newView(r report.Report) view {
	v := view{
		Tone: tone(report.OK), Headline: r.Summary(), Period: r.Period(), Patterns: r.Patterns,
		Notices: noticeFacts(r.Notices), Chart: newChart(r.Timeline), Tables: fleetTables(r), Hosts: newHostViews(r.Hosts),
	}
	v.Who, v.Link = whoAndWhere(r)
	v.Account = accountOf(r)

	var current, past []report.Item
	for _, item := range r.Items() {
		if !item.Recovered.IsZero() {
			past = append(past, item)
		} else if item.Health != report.OK {
			current = append(current, item)
		}
	}
	v.Current, v.Recovered = feature(current), feature(past)
	// A host that has recovered needs no action, so its cards are short here. The whole ones are in its row.
	for i := range v.Recovered.Cards {
		c := &v.Recovered.Cards[i]
		c.Path, c.Advice, c.Command = nil, "", ""
	}

	counts := countTones(r.Hosts)
	for _, t := range tones {
		if t != recovered || counts[t] > 0 {
			v.Tiles = append(v.Tiles, tile{t, words.Number(counts[t]), counts[t] == 0})
		}
	}
	if len(v.Hosts) > 0 {
		v.Tone = v.Hosts[0].Tone
	}
	if counts[recovered] > 0 {
		v.Now = fmt.Sprintf("Now: %s failing, %s recovered.", words.Count(counts[tone(report.Failed)], "host"), words.Number(counts[recovered]))
	}
	return v
}

func countTones(hosts []report.Host) map[tone]int {
	counts := map[tone]int{}
	for _, h := range hosts {
		for _, health := range h.Holds {
			counts[tone(health)]++
		}
		if len(h.Holds) == 0 {
			counts[toneOf(h)]++
		}
	}
	return counts
}

func feature(items []report.Item) featured {
	chosen, rest := report.Choose(items, featuredLimit)
	return featured{newCards("card", chosen), rest}
}

func newCards(place string, items []report.Item) (cards []card) {
	for _, i := range items {
		c := card{
			Item: i, ID: identity(place, fmt.Sprint(i.Target, i.Key())), Tone: tone(i.Health), Badge: i.Label(),
			When: words.Join(" · ", i.Qualifier(), i.Period()), Path: newPath(i),
		}
		if !i.Recovered.IsZero() {
			c.Tone, c.Badge = recovered, strings.ToUpper(recovered.Word())
		}
		cards = append(cards, c)
	}
	return cards
}

// identity makes the id of an element from any text.
func identity(prefix, of string) string {
	return fmt.Sprintf("%s-%.8x", prefix, sha256.Sum256([]byte(of)))
}

// noticeMeanings words each reason of an [inspect.Notice].
var noticeMeanings = map[string]string{
	"forbidden":            "refused: the client or its destination is not allowed (--allow-from, --allow-to)",
	"unauthenticated":      "refused: no login, or a wrong one (--auth-file)",
	"too_many_connections": "refused: too many connections at once (--max-connections)",
	"bad_request":          "refused: not a request that a proxy can serve",
	"accept_failed":        "the proxy could not accept a connection",
	"memory_short":         "tunnelled for want of memory",
	"ca_expired":           "the proxy's CA has expired",
	"records_dropped":      "the proxy lost records, so the counts here are too low",
	"undelivered":          "the run ended while bytes from the command were still on their way",
	"panic":                "a bug in the proxy ended a connection",
}

func noticeFacts(counts map[string]int) (facts []fact) {
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		facts = append(facts, fact{words.Number(counts[reason]) + " " + reason, []string{noticeMeanings[reason]}})
	}
	return facts
}
