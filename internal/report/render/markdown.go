package render

import (
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// These keep a report to a size that a CI service or a ticket will render.
const (
	markdownFindings = 50
	markdownHosts    = 1000
)

func (p printer) markdown(r report.Report) {
	p.printf("## tlsmedic: %s\n", prose(r.Headline()))
	if period := r.Period(); period != "" {
		p.printf("\n%s\n", period)
	}
	for _, pattern := range r.Patterns {
		p.printf("\n> **Pattern:** %s\n", prose(pattern.Summary))
	}
	items, rest := report.Choose(r.Items(), markdownFindings)
	for _, item := range items {
		p.markdownItem(item)
	}
	if rest != "" {
		p.printf("\n%s The JSON report has them all.\n", prose(rest))
	}
	if len(r.Hosts) > 0 {
		p.markdownTable(r.ByHealth())
	}
}

func (p printer) markdownItem(i report.Item) {
	p.printf("\n### %s %s %s\n\n", i.Label(), code(i.Name()), code(string(i.Kind)))
	for _, line := range [][2]string{
		{"What", i.Sentence()}, {"DNS", i.Route()}, {"Next", i.Advice}, {"Seen", words.Join("; ", i.Period(), i.Qualifier())},
	} {
		if line[1] != "" {
			p.printf("- **%s:** %s\n", line[0], prose(line[1]))
		}
	}
}

func (p printer) markdownTable(hosts []report.Host) {
	p.printf("\n### Hosts\n\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	for _, h := range hosts[:min(len(hosts), markdownHosts)] {
		for i, cell := range cells(h) {
			if columns[i] == "Host" {
				p.printf("| %s ", code(cell))
			} else {
				p.printf("| %s ", prose(cell))
			}
		}
		p.printf("|\n")
	}
	if more := len(hosts) - markdownHosts; more > 0 {
		p.printf("\nAnd %s more. The JSON report has them all.\n", words.Number(more))
	}
}

func prose(s string) string { return sanitize.Markdown(words.Clean(s)) }

// code sets a name in a code span, where it needs no escapes and never becomes a link.
func code(s string) string {
	if s = words.Clean(s); s == "" || strings.ContainsAny(s, "`|<\\") {
		return prose(s)
	}
	return "`" + s + "`"
}
