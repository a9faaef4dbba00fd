package render

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// shortName fits any box of the page on one line.
const shortName = 20

// A Page writes a report as one HTML file that needs nothing else.
type Page struct {
	// Script makes the page live, and may fetch from the page's own origin.
	// Without one, the page is a saved report.
	Script string
	// Ranges are the spans of time that a live page offers.
	Ranges []Range
	// Proxy is the proxy's URL, for the steps on an empty page.
	Proxy string
	// Caveat is said above the report.
	Caveat string
}

// A Range is a span of time that the page can show.
type Range struct {
	// Name is the value of the query's "since".
	Name, Title string
	Current     bool
}

// Policy returns a Content-Security-Policy that allows the page's own style and script, and no more.
func (p Page) Policy() string {
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src " + digest(pageStyle)
	if p.Script != "" {
		policy += "; connect-src 'self'; script-src " + digest(p.Script)
	}
	return policy
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Write renders r. The same report always gives the same bytes.
func (p Page) Write(w io.Writer, r report.Report) error {
	// Parsing takes under a millisecond, and most runs never need it.
	t, err := template.New("page").Funcs(template.FuncMap{"name": breakable, "stamp": words.Stamp}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	v := newView(r)
	v.Page, v.Policy, v.Style, v.Code = p, p.Policy(), template.CSS(pageStyle), template.JS(p.Script)
	out := bufio.NewWriter(w)
	if err := t.Execute(out, v); err != nil {
		return err
	}
	return out.Flush()
}

// breakable lets a long name wrap after its dots, and so not in the middle of a word.
func breakable(name string) template.HTML {
	escaped := template.HTMLEscapeString(name)
	if len(name) > shortName {
		escaped = strings.ReplaceAll(escaped, ".", ".<wbr>")
	}
	return template.HTML(escaped)
}
