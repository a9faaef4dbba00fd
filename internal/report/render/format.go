// Package render writes a report: as a verdict, and as text, JSON, Markdown or HTML.
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

// A Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "md"
	HTML     Format = "html"
)

// ParseFormat reads a format's name, in any letter case.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "text", "txt":
		return Text, nil
	case "json":
		return JSON, nil
	case "md", "markdown":
		return Markdown, nil
	case "html", "htm":
		return HTML, nil
	}
	return "", fmt.Errorf("%q is not a report format: use text, json, md or html", name)
}

// FormatOf returns the format that a file's name asks for.
func FormatOf(path string) (Format, error) {
	format, err := ParseFormat(strings.TrimPrefix(filepath.Ext(path), "."))
	if err != nil {
		return "", fmt.Errorf("cannot tell the format of %q: end its name in .json, .md, .html or .txt", path)
	}
	return format, nil
}

// Write writes the whole of r. Only [Text] has colour.
func Write(w io.Writer, r report.Report, format Format, color bool) error {
	p := newPrinter(w, color)
	switch format {
	case Text:
		p.report(r)
	case Markdown:
		p.markdown(r)
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case HTML:
		return Page{}.Write(w, r)
	default:
		return fmt.Errorf("%q is not a report format", format)
	}
	return p.out.Flush()
}
