package demo

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/internal/words"
)

const (
	// Lines longer than maxWidth are hard to read, and below minWidth folding stops helping.
	minWidth, maxWidth = 60, 100
	margin             = "   "
	// labelRoom is the last column at which two spaces end a label, and so set a line's hanging indent.
	labelRoom = 26
)

// A page lays the demo out. It keeps the first error in writing.
type page struct {
	w      io.Writer
	color  bool
	width  int
	styles *regexp.Regexp
	err    error
}

func newPage(w io.Writer, options Options) *page {
	width := min(max(cmp.Or(options.Width, maxWidth), minWidth), maxWidth)
	return &page{w: w, color: options.Color, width: width, styles: regexp.MustCompile("\x1b\\[[0-9;]*m")}
}

func (p *page) paint(s words.Style, text string) string { return s.Paint(p.color, text) }

func (p *page) line(text string) {
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.w, strings.TrimRight(text, " "))
	}
}

func (p *page) heading(title string) {
	p.line("\n\n" + p.paint(words.Bold, title) + "\n")
}

func (p *page) paragraph(lead, text string) {
	for _, line := range p.fold(text, p.width-len(lead)) {
		p.line(lead + line)
	}
}

// attempt introduces one way of trying. The remark may be empty.
func (p *page) attempt(how, remark string) {
	if remark != "" {
		remark = " (" + remark + ")"
	}
	p.line("")
	p.paragraph(margin, p.paint(words.Bold, how)+remark)
}

func (p *page) success(text string) { p.paragraph(margin, p.paint(words.Green, "ok")+"     "+text) }

func (p *page) failure(err error) {
	p.paragraph(margin, p.paint(words.Red, "error")+"  "+strings.ReplaceAll(err.Error(), "\n", ": "))
}

// quote shows what tlsmedic itself prints, behind a bar.
func (p *page) quote(write func(io.Writer) error) {
	var text strings.Builder
	if err := write(&text); err != nil {
		p.err = cmp.Or(p.err, err)
	}
	const bar = "│ "
	p.line("")
	for long := range strings.Lines(text.String()) {
		for _, line := range p.fold(strings.TrimSuffix(long, "\n"), p.width-len(margin)-p.columns(bar)) {
			p.line(margin + p.paint(words.Faint, bar) + line)
		}
	}
}

// fold breaks text between words. Later lines start under the text that follows the first line's label.
func (p *page) fold(text string, width int) (lines []string) {
	plain := p.styles.ReplaceAllString(text, "")
	indent := ""
	if gap := strings.LastIndex(plain[:min(len(plain), labelRoom)], "  "); gap >= 0 {
		indent = strings.Repeat(" ", p.columns(plain[:gap])+2)
	}
	line := ""
	for word := range strings.SplitAfterSeq(text, " ") {
		if p.columns(line) > len(indent) && p.columns(line+strings.TrimSuffix(word, " ")) > width {
			lines, line = append(lines, strings.TrimRight(line, " ")), indent
		}
		if len(lines) == 0 || line != indent || word != " " {
			line += word
		}
	}
	return append(lines, line)
}

func (p *page) columns(text string) int {
	return utf8.RuneCountInString(p.styles.ReplaceAllString(text, ""))
}
