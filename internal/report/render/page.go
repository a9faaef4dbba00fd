package render

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// A Page writes a report as one HTML file that needs nothing else.
type Page struct {
	// Script makes the page live, and may fetch from the page's own origin.
	// Without one, the page is a saved report.
	Script string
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
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	v := newView(r)
	v.Policy, v.Style, v.Script = p.Policy(), template.CSS(pageStyle), template.JS(p.Script)
	out := bufio.NewWriter(w)
	if err := t.Execute(out, v); err != nil {
		return err
	}
	return out.Flush()
}
