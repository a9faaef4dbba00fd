package report

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/style"
)

const (
	// verdictLimit keeps a verdict to one screen, so that the command's own error stays in sight.
	verdictLimit = 8
	// lineLimit is above any line that is made of clean fields.
	lineLimit = 4096
)

// Verdict writes what run prints at its end. A quiet run gets one line.
func Verdict(w io.Writer, r Report, color bool) error {
	p := newPrinter(w, color)
	p.headline(r)
	for _, pattern := range r.Patterns {
		if pattern.Severity != inspect.Info {
			p.pattern(pattern)
		}
	}
	items, rest := r.Highlights(verdictLimit)
	for _, item := range items {
		// A healed fault needs nothing of a reader who is looking for why a job failed.
		p.item(item, item.Health != Healed)
	}
	if rest != "" {
		p.printf("\n  %s --report FILE.html keeps them all.\n", text(rest))
	}
	return p.out.Flush()
}

// WriteFindings writes every pattern and finding, notes too, each after an empty line.
func WriteFindings(w io.Writer, r Report, color bool) error {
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

func (p printer) paint(s style.Style, words string) string { return s.Paint(p.color, words) }

func (h Health) style() style.Style {
	switch h {
	case Failed:
		return style.Red
	case Suspect:
		return style.Yellow
	case Healed:
		return style.Green
	}
	return style.Faint
}

// text cleans a line once more, since clean fields can join into something that a CI runner obeys.
func text(s string) string { return sanitize.Line(s, lineLimit) }

func (p printer) headline(r Report) {
	p.printf("%s %s\n", p.paint(style.Bold, "tlsmedic:"), text(r.Headline()))
}

func (p printer) findings(r Report) {
	for _, pattern := range r.Patterns {
		p.pattern(pattern)
	}
	for _, item := range r.items() {
		p.item(item, true)
	}
}

func (p printer) pattern(pattern Pattern) {
	p.printf("\n  %s %s\n", p.paint(style.Yellow, "PATTERN"), text(pattern.Summary))
}

func (p printer) item(i Item, advise bool) {
	p.printf("\n  %s %s  %s", p.paint(i.Health.style(), fmt.Sprintf("%-7s", i.Label())), p.paint(style.Bold, text(i.Name())), text(string(i.Kind)))
	if q := i.qualifier(); q != "" {
		p.printf("  %s", p.paint(style.Faint, "("+q+")"))
	}
	p.printf("\n          %s\n", text(i.Sentence()))
	p.detail("DNS", i.route())
	if advise {
		p.detail("Next", i.Advice)
	}
}

func (p printer) detail(label, value string) {
	if value != "" {
		p.printf("          %s %s\n", p.paint(style.Faint, fmt.Sprintf("%-7s", label)), text(value))
	}
}
