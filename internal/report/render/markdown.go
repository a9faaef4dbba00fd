package render

import (
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/words"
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
	if who, link := whoAndWhere(r); who != "" {
		p.printf("\nFrom %s\n", linked(prose(who), link))
	}
	if a := accountOf(r); a.Summary != "" {
		p.printf("\n**The command failed.** %s\n", prose(words.Join(" ", a.Summary, a.Advice)))
		if a.Command != "" {
			p.printf("\n%s\n", codeBlock(a.Command))
		}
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
	for _, t := range fleetTables(r) {
		p.markdownTable(t)
	}
	if len(r.Hosts) > 0 {
		hosts := hostTable(r.ByHealth()[:min(len(r.Hosts), markdownHosts)])
		if more := len(r.Hosts) - markdownHosts; more > 0 {
			hosts.Rest = "And " + words.Number(more) + " more."
		}
		p.markdownTable(hosts)
	}
}

func (p printer) markdownItem(i report.Item) {
	p.printf("\n### %s %s %s\n\n", i.Label(), code(i.Name()), code(string(i.Kind)))
	for _, line := range [][2]string{
		{"What", i.Sentence()}, {"DNS", i.Route()}, {"Seen", words.Join("; ", i.Period(), i.Qualifier())}, {"Now", workingSince(i)}, {"Next", i.Advice},
	} {
		if line[1] != "" {
			p.printf("- **%s:** %s\n", line[0], prose(line[1]))
		}
	}
	if i.Command != "" {
		p.printf("\n%s\n", codeBlock(i.Command))
	}
}

func (p printer) markdownTable(t table) {
	p.printf("\n### %s\n\n| %s |\n|%s\n", t.Title, strings.Join(t.Columns, " | "), strings.Repeat("---|", len(t.Columns)))
	for _, row := range t.Rows {
		p.printf("| %s | %s ", prose(row.Health.Word()), linked(code(row.Cells[0]), row.URL))
		for _, cell := range row.Cells[1:] {
			p.printf("| %s ", prose(cell))
		}
		p.printf("|\n")
	}
	if t.Rest != "" {
		p.printf("\n%s The JSON report has them all.\n", t.Rest)
	}
}

func linked(markdown, url string) string {
	if url == "" {
		return markdown
	}
	return "[" + markdown + "](" + strings.NewReplacer("(", "%28", ")", "%29").Replace(url) + ")"
}

// codeBlock sets one line as code, which CI services give a copy button. No run of backticks in it is as long as the fence.
func codeBlock(line string) string {
	fence := "```" + strings.Repeat("`", strings.Count(line, "`"))
	return fence + "\n" + words.Clean(line) + "\n" + fence
}

func prose(s string) string { return sanitize.Markdown(words.Clean(s)) }

// code sets a name in a code span, where it needs no escapes and never becomes a link.
func code(s string) string {
	s = words.Clean(s)
	if s == "" || strings.ContainsAny(s, "`|<\\") {
		return prose(s)
	}
	return "`" + s + "`"
}
