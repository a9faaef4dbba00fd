package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// verdictLimit keeps a verdict to one screen, so that the command's own error stays in sight.
const verdictLimit = 8

// Verdict writes what run prints at its end. A quiet run gets one line.
func Verdict(w io.Writer, r report.Report, color bool) error {
	p := newPrinter(w, color)
	p.headline(r)
	for _, pattern := range r.Patterns {
		if pattern.Severity != inspect.Info {
			p.pattern(pattern)
		}
	}
	items, rest := r.Highlights(verdictLimit)
	for _, item := range items {
		// A healed fault needs nothing of a reader who is looking for why a job failed. One that took a rerun does.
		p.item(item, item.Health != report.Healed || item.Rerun())
	}
	if rest != "" {
		p.printf("\n  %s --report FILE.html keeps them all.\n", words.Clean(rest))
	}
	return p.out.Flush()
}

// WriteFindings writes every pattern and finding, notes too, each after an empty line.
func WriteFindings(w io.Writer, r report.Report, color bool) error {
	p := newPrinter(w, color)
	p.findings(r)
	return p.out.Flush()
}

// A printer writes for a terminal or a log. The first error is kept until Flush.
type printer struct {
	out   *bufio.Writer
	color bool
}

func newPrinter(w io.Writer, color bool) printer { return printer{bufio.NewWriter(w), color} }

func (p printer) printf(format string, args ...any) { fmt.Fprintf(p.out, format, args...) }

func (p printer) paint(s words.Style, text string) string { return s.Paint(p.color, text) }

func styleOf(h report.Health) words.Style {
	switch h {
	case report.Failed:
		return words.Red
	case report.Suspect:
		return words.Yellow
	case report.Healed:
		return words.Green
	}
	return words.Faint
}

func (p printer) headline(r report.Report) {
	p.printf("%s %s\n", p.paint(words.Bold, "tlsmedic:"), words.Clean(r.Headline()))
}

func (p printer) findings(r report.Report) {
	for _, pattern := range r.Patterns {
		p.pattern(pattern)
	}
	for _, item := range r.Items() {
		p.item(item, true)
		p.detail("Now", workingSince(item))
	}
}

func (p printer) pattern(pattern report.Pattern) {
	p.printf("\n  %s %s\n", p.paint(words.Yellow, "PATTERN"), words.Clean(pattern.Summary))
}

func (p printer) item(i report.Item, advise bool) {
	p.printf("\n  %s %s  %s", p.paint(styleOf(i.Health), fmt.Sprintf("%-7s", i.Label())), p.paint(words.Bold, words.Clean(i.Name())), words.Clean(string(i.Kind)))
	if q := i.Qualifier(); q != "" {
		p.printf("  %s", p.paint(words.Faint, "("+q+")"))
	}
	p.printf("\n          %s\n", words.Clean(i.Sentence()))
	p.detail("DNS", i.Route())
	if advise {
		p.detail("Next", i.Advice)
		p.detail("Run", i.Command)
	}
}

func workingSince(i report.Item) string {
	if i.Recovered.IsZero() {
		return ""
	}
	return "The host has been working again since " + words.Stamp(i.Recovered) + "."
}

func (p printer) detail(label, value string) {
	if value != "" {
		p.printf("          %s %s\n", p.paint(words.Faint, fmt.Sprintf("%-7s", label)), words.Clean(value))
	}
}
