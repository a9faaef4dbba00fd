package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// cardLimit keeps a page quick. Past it, each host shows only its worst findings.
const cardLimit = 2000

// A hostView is a row of the page's table of hosts.
type hostView struct {
	Tone                                           tone
	ID, Name, Activity, Protocol, Latency, Traffic string
	// Terms is what the filter searches.
	Terms string
	// Overflowed marks the row "other" when it holds more hosts than it names.
	Overflowed bool
	Facts      []fact
	Cards      []card
	More       int
}

type fact struct {
	Name   string
	Values []string
}

// newHostViews has the worst first.
func newHostViews(hosts []report.Host) (views []hostView) {
	withFindings := 0
	for _, h := range hosts {
		withFindings += min(1, len(h.Findings))
	}
	for _, h := range hosts {
		views = append(views, newHostView(h, max(1, cardLimit/max(1, withFindings))))
	}
	slices.SortStableFunc(views, func(a, b hostView) int { return slices.Index(tones, a.Tone) - slices.Index(tones, b.Tone) })
	return views
}

func newHostView(h report.Host, cards int) hostView {
	items := h.Items()
	shown := items[:min(len(items), cards)]
	return hostView{
		Tone: toneOf(h), ID: h.HostPort(), Name: hostName(h), Terms: searchTerms(h), Overflowed: h.IsOther() && h.Partial,
		Activity: activity(h), Protocol: protocol(h), Latency: words.Duration(h.Latency.Mean), Traffic: words.Bytes(h.Received),
		Facts: hostFacts(h), Cards: newCards("row", shown), More: len(items) - len(shown),
	}
}

func searchTerms(h report.Host) string {
	terms := slices.Concat([]string{h.HostPort()}, h.Addresses, h.Issuers, slices.Sorted(maps.Keys(h.Holds)))
	for _, f := range h.Findings {
		terms = append(append(terms, string(f.Kind), f.Evidence.Address), f.Agents...)
	}
	return strings.ToLower(words.Join(" ", terms...))
}

func hostFacts(h report.Host) (facts []fact) {
	add := func(name string, values ...string) {
		if len(values) > 0 && values[0] != "" {
			facts = append(facts, fact{name, values})
		}
	}
	if h.IsOther() {
		add("Holds", "The hosts that came after --max-hosts was reached, counted together. A host with a fault takes the row of a healthy one.",
			strings.Join(slices.Sorted(maps.Keys(h.Holds)), ", "))
	}
	add("Working since", words.Stamp(h.Recovered))
	add("Addresses", strings.Join(h.Addresses, ", "))
	add("TLS", words.Join(", ", h.Version, h.Cipher, h.KeyExchange, h.ALPN))
	add("Issuer", cmp.Or(strings.Join(h.Issuers, "; "), h.Issuer))
	add("Expires", words.Date(h.Expiry))
	if h.Latency.Max > 0 {
		add("Handshake", words.Duration(h.Latency.Mean)+" on average, "+words.Duration(h.Latency.Max)+" at most")
	}
	add("Traffic", words.Bytes(h.Received)+" received, "+words.Bytes(h.Sent)+" sent")
	add("Dropped", faultCounts(report.Faults{}, h.Dropped))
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
