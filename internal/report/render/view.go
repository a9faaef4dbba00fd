package render

import (
	"cmp"
	"html/template"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
)

const (
	// featuredLimit is how many findings stand above the hosts. Every finding is also in its host's row.
	featuredLimit = 6
	// cardLimit keeps a page quick. Past it, each host shows only its worst findings.
	cardLimit = 2000
)

// A view is a report as page.html shows it.
type view struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Health           report.Health
	Headline, Period string
	Tiles            []tile
	Patterns         []report.Pattern
	Chart            *chart
	Featured         []card
	Rest             string
	Hosts            []hostView
}

// A tile counts the hosts of one health.
type tile struct {
	Health report.Health
	Count  string
	Empty  bool
}

type card struct {
	report.Item
	When string
	Path []stop
}

type hostView struct {
	Health                                         report.Health
	ID, Name, Activity, Protocol, Latency, Traffic string
	Facts                                          []fact
	Cards                                          []card
	More                                           int
}

type fact struct {
	Name   string
	Values []string
}

func newView(r report.Report) view {
	v := view{Health: report.OK, Headline: r.Headline(), Period: r.Period(), Patterns: r.Patterns, Chart: newChart(r.Timeline)}
	featured, rest := r.Highlights(featuredLimit)
	v.Featured, v.Rest = newCards(featured), rest

	hosts, counts, withFindings := r.ByHealth(), map[report.Health]int{}, 0
	for _, h := range hosts {
		counts[h.Health]++
		withFindings += min(1, len(h.Findings))
	}
	for _, health := range report.Healths() {
		v.Tiles = append(v.Tiles, tile{health, words.Number(counts[health]), counts[health] == 0})
	}
	for _, h := range hosts {
		v.Hosts = append(v.Hosts, newHostView(h, max(1, cardLimit/max(1, withFindings))))
	}
	if len(hosts) > 0 {
		v.Health = hosts[0].Health
	}
	return v
}

func newCards(items []report.Item) (cards []card) {
	for _, i := range items {
		cards = append(cards, card{Item: i, When: words.Join(" · ", i.Qualifier(), i.Period()), Path: newPath(i)})
	}
	return cards
}

func newHostView(h report.Host, cards int) hostView {
	items := h.Items()
	shown := items[:min(len(items), cards)]
	return hostView{
		Health: h.Health, ID: h.HostPort(), Name: report.Name(h.Target),
		Activity: activity(h), Protocol: protocol(h), Latency: words.Duration(h.Latency.Mean), Traffic: explain.Bytes(h.Received),
		Facts: hostFacts(h), Cards: newCards(shown), More: len(items) - len(shown),
	}
}

func hostFacts(h report.Host) (facts []fact) {
	add := func(name string, values ...string) {
		if len(values) > 0 && values[0] != "" {
			facts = append(facts, fact{name, values})
		}
	}
	if h.IsOther() {
		add("Holds", "the hosts past --max-hosts")
	}
	add("Addresses", strings.Join(h.Addresses, ", "))
	add("TLS", words.Join(", ", h.Version, h.Cipher, h.KeyExchange, h.ALPN))
	add("Issuer", cmp.Or(strings.Join(h.Issuers, "; "), h.Issuer))
	add("Expires", words.Date(h.Expiry))
	if h.Latency.Max > 0 {
		add("Handshake", words.Duration(h.Latency.Mean)+" on average, "+words.Duration(h.Latency.Max)+" at most")
	}
	add("Traffic", explain.Bytes(h.Received)+" received, "+explain.Bytes(h.Sent)+" sent")
	if h.Intercepted {
		add("Mode", "intercepted")
	}
	var credentials []string
	for _, c := range h.Credentials {
		credentials = append(credentials, c.String())
	}
	add("Credentials", credentials...)
	add("Minting calls", words.Breakdown(h.Minted))
	add("Seen", h.Period())
	return facts
}
