package report

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
	"github.com/tlsmedic/tlsmedic/internal/style"
)

// columnLimit keeps one long name from widening every row. A longer cell pushes its own row out.
const columnLimit = 56

// columns head the table of hosts, in text and in Markdown.
var columns = []string{"Health", "Host", "Handshakes", "TLS", "Time", "Received", "Address", "Expires", "Issuer"}

func (h Host) cells() []string {
	return []string{
		string(h.health()), name(h.Target), h.activity(), h.protocol(), duration(h.Latency.Mean),
		explain.Bytes(h.Received), firstOf(h.Addresses), date(h.Expiry), h.Issuer,
	}
}

func (h Host) activity() string {
	if len(h.Handshakes) == 0 && h.Plain > 0 {
		return number(h.Plain) + " plain"
	}
	return breakdown(h.Handshakes)
}

func (h Host) protocol() string { return join(" ", strings.TrimPrefix(h.Version, "TLS "), h.ALPN) }

// byHealth returns the hosts with the worst first.
func (r Report) byHealth() []Host {
	hosts := slices.Clone(r.Hosts)
	for i := range hosts {
		hosts[i].Health = hosts[i].health()
	}
	slices.SortStableFunc(hosts, func(a, b Host) int { return a.Health.order() - b.Health.order() })
	return hosts
}

func (p printer) report(r Report) {
	p.headline(r)
	if period := r.period(); period != "" {
		p.printf("          %s\n", p.paint(style.Faint, period))
	}
	p.findings(r)
	if len(r.Hosts) > 0 {
		p.table(r.byHealth())
	}
}

func (p printer) table(hosts []Host) {
	head := make([]string, len(columns))
	for i, column := range columns {
		head[i] = strings.ToUpper(column)
	}
	rows := [][]string{head}
	for _, h := range hosts {
		rows = append(rows, h.cells())
	}
	align(rows)
	p.printf("\n  %s\n", p.paint(style.Faint, strings.Join(head, "  ")))
	for i, row := range rows[1:] {
		row[0] = p.paint(hosts[i].Health.style(), row[0])
		p.printf("  %s\n", strings.Join(row, "  "))
	}
}

// align pads all cells but the last of a row to the width of their column.
func align(rows [][]string) {
	for column := range rows[0] {
		width := 0
		for _, row := range rows {
			row[column] = cmp.Or(text(row[column]), "-")
			width = max(width, min(utf8.RuneCountInString(row[column]), columnLimit))
		}
		for _, row := range rows {
			if column < len(row)-1 {
				row[column] += strings.Repeat(" ", max(0, width-utf8.RuneCountInString(row[column])))
			}
		}
	}
}
