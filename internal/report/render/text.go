package render

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
	"github.com/tlsmedic/tlsmedic/internal/style"
)

// columnLimit keeps one long name from widening every row. A longer cell pushes its own row out.
const columnLimit = 56

// columns head the table of hosts, in text and in Markdown.
var columns = []string{"Health", "Host", "Handshakes", "TLS", "Time", "Received", "Address", "Expires", "Issuer"}

func cells(h report.Host) []string {
	return []string{
		string(h.Health), report.Name(h.Target), activity(h), protocol(h), words.Duration(h.Latency.Mean),
		explain.Bytes(h.Received), words.FirstOf(h.Addresses), words.Date(h.Expiry), h.Issuer,
	}
}

func activity(h report.Host) string {
	if len(h.Handshakes) == 0 && h.Plain > 0 {
		return words.Number(h.Plain) + " plain"
	}
	return words.Breakdown(h.Handshakes)
}

func protocol(h report.Host) string {
	return words.Join(" ", strings.TrimPrefix(h.Version, "TLS "), h.ALPN)
}

func (p printer) report(r report.Report) {
	p.headline(r)
	if period := r.Period(); period != "" {
		p.printf("          %s\n", p.paint(style.Faint, period))
	}
	p.findings(r)
	if len(r.Hosts) > 0 {
		p.table(r.ByHealth())
	}
}

func (p printer) table(hosts []report.Host) {
	head := make([]string, len(columns))
	for i, column := range columns {
		head[i] = strings.ToUpper(column)
	}
	rows := [][]string{head}
	for _, h := range hosts {
		rows = append(rows, cells(h))
	}
	align(rows)
	p.printf("\n  %s\n", p.paint(style.Faint, strings.Join(head, "  ")))
	for i, row := range rows[1:] {
		row[0] = p.paint(styleOf(hosts[i].Health), row[0])
		p.printf("  %s\n", strings.Join(row, "  "))
	}
}

// align pads all cells but the last of a row to the width of their column.
func align(rows [][]string) {
	for column := range rows[0] {
		width := 0
		for _, row := range rows {
			row[column] = cmp.Or(words.Clean(row[column]), "-")
			width = max(width, min(utf8.RuneCountInString(row[column]), columnLimit))
		}
		for _, row := range rows {
			if column < len(row)-1 {
				row[column] += strings.Repeat(" ", max(0, width-utf8.RuneCountInString(row[column])))
			}
		}
	}
}
