package render

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// A table is shown alike in text, Markdown and HTML. Its first column is the health of each row, and its second names the row.
type table struct {
	Title   string
	Columns []string
	Rows    []tableRow
	// Rest counts what is left out, or is "".
	Rest string
}

// ID is that of its section on the page.
func (t table) ID() string { return strings.ReplaceAll(t.Columns[1], " ", "-") + "-table" }

type tableRow struct {
	ID     string
	Health report.Health
	// Cells follow the health. URL, if not empty, is where the first leads.
	Cells []string
	URL   string
}

// whoAndWhere describes the run of a report that has just one.
func whoAndWhere(r report.Report) (line, link string) {
	if len(r.Runs) != 1 {
		return "", ""
	}
	run := r.Runs[0]
	names := slices.Compact([]string{run.Agent, run.Machine, run.Source})
	return words.Join(" · ", words.Join(", ", names...), run.Build.String(), strings.Join(run.LabelList(), " "), run.Ending()), buildLink(run)
}

// accountOf returns why the command of a report that has just one run failed, with the next step.
func accountOf(r report.Report) (a inspect.Account) {
	if len(r.Runs) == 1 {
		a = r.Runs[0].Account
	}
	if a.Command != "" {
		a.Advice += ":"
	}
	return a
}

// buildLink returns "" for what is no plain web address, since a report may come from anywhere.
func buildLink(run report.Run) string {
	u, err := url.Parse(run.Build.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || strings.ContainsAny(u.String(), " <>|\\`") {
		return ""
	}
	return words.Clean(u.String())
}

func faultCounts(f report.Faults, dropped int) string {
	parts := []string{counted(f.Failed, "not healed"), counted(f.Healed, "healed")}
	if f.Suspect > 0 {
		parts = append(parts, words.Count(f.Suspect, "warning"))
	}
	if dropped > 0 {
		parts = append(parts, words.Count(dropped, "dropped download"))
	}
	return words.Join(", ", parts...)
}

// counted gives "3 failed", or "" for none.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return words.Number(n) + " " + what
}

func kindList(kinds []inspect.Kind) string {
	var names []string
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return strings.Join(names, ", ")
}

func hostTable(hosts []report.Host) table {
	t := table{Title: "Hosts", Columns: []string{"Health", "Host", "Handshakes", "TLS", "Time", "Received", "Address", "Expires", "Issuer"}}
	for _, h := range hosts {
		t.Rows = append(t.Rows, tableRow{Health: h.Health, Cells: []string{
			hostName(h), activity(h), protocol(h), words.Duration(h.Latency.Mean),
			words.Bytes(h.Received), words.FirstOf(h.Addresses), words.Date(h.Expiry), h.Issuer,
		}})
	}
	return t
}

func hostName(h report.Host) string {
	if len(h.Holds) > 0 {
		return h.Host + " (" + heldHosts(h) + ")"
	}
	return h.Name()
}

func heldHosts(h report.Host) string {
	if h.Partial {
		return "over " + words.Count(len(h.Holds), "host")
	}
	return words.Count(len(h.Holds), "host")
}

func activity(h report.Host) string {
	if len(h.Handshakes) == 0 && h.Plain > 0 {
		return words.Number(h.Plain) + " plain"
	}
	return words.Join(", ", words.Breakdown(h.Handshakes), counted(h.Dropped, "dropped"))
}

func protocol(h report.Host) string {
	return words.Join(" ", strings.TrimPrefix(h.Version, "TLS "), h.ALPN)
}
