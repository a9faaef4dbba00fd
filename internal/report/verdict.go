package report

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/clean"
)

const (
	// verdictLimit keeps a verdict to one screen, so that the command's own error stays in sight.
	verdictLimit = 8
	// lineLimit is above any line that is made of clean fields.
	lineLimit = 4096
)

// Terminal styles, from ECMA-48, section 8.3.117.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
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

func (p printer) paint(style, s string) string {
	if !p.color || style == "" || s == "" {
		return s
	}
	return "\x1b[" + style + "m" + s + "\x1b[0m"
}

func (h Health) style() string {
	switch h {
	case Failed:
		return red
	case Suspect:
		return yellow
	case Healed:
		return green
	}
	return faint
}

// text cleans a line once more, since clean fields can join into something that a CI runner obeys.
func text(s string) string { return clean.Line(s, lineLimit) }

func (p printer) headline(r Report) {
	p.printf("%s %s\n", p.paint(bold, "tlsmedic:"), text(r.Headline()))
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
	p.printf("\n  %s %s\n", p.paint(yellow, "PATTERN"), text(pattern.Summary))
}

func (p printer) item(i Item, advise bool) {
	p.printf("\n  %s %s  %s", p.paint(i.Health.style(), fmt.Sprintf("%-7s", i.Label())), p.paint(bold, text(i.Name())), text(string(i.Kind)))
	if q := i.Qualifier(); q != "" {
		p.printf("  %s", p.paint(faint, "("+q+")"))
	}
	p.printf("\n          %s\n", text(i.Sentence()))
	p.detail("DNS", i.Route())
	if advise {
		p.detail("Next", i.Advice)
	}
}

func (p printer) detail(label, value string) {
	if value != "" {
		p.printf("          %s %s\n", p.paint(faint, fmt.Sprintf("%-7s", label)), text(value))
	}
}
