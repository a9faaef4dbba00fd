package render

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// columnLimit keeps one long name from widening every row. A longer cell pushes its own row out.
const columnLimit = 56

func (p printer) report(r report.Report) {
	p.headline(r)
	who, link := whoAndWhere(r)
	for _, line := range []string{r.Period(), who, link} {
		if line != "" {
			p.printf("          %s\n", p.paint(words.Faint, words.Clean(line)))
		}
	}
	p.findings(r)
	if a := accountOf(r); a.Summary != "" {
		p.printf("\n  The command failed. %s\n", words.Clean(words.Join(" ", a.Summary, a.Advice, a.Command)))
	}
	for _, t := range fleetTables(r) {
		p.table(t)
	}
	if len(r.Hosts) > 0 {
		p.table(hostTable(r.ByHealth()))
	}
}

func (p printer) table(t table) {
	var head []string
	for _, column := range t.Columns {
		head = append(head, strings.ToUpper(column))
	}
	rows := [][]string{head}
	for _, row := range t.Rows {
		rows = append(rows, append([]string{row.Health.Word()}, row.Cells...))
	}
	align(rows)
	p.printf("\n  %s\n", p.paint(words.Faint, strings.Join(head, "  ")))
	for i, row := range rows[1:] {
		row[0] = p.paint(styleOf(t.Rows[i].Health), row[0])
		p.printf("  %s\n", words.Join("  ", append(row, t.Rows[i].URL)...))
	}
	if t.Rest != "" {
		p.printf("  %s\n", t.Rest)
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
