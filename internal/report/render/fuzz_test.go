package render

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

// FuzzRead checks that any report that is read can be shown and compared, and that its text stays text.
func FuzzRead(f *testing.F) {
	saved := write(f, reporttest.Incident(), JSON)
	f.Add(saved)
	fleet := write(f, reporttest.Fleet(), JSON)
	f.Add(`{"version":1,"hosts":[{}],"timeline":{"step_seconds":-1,"buckets":[{"ok":-5}]}}`)
	for _, hostile := range []string{"<img src=x> ##vso[task.debug]x\n::debug::x \x1b[2J\u202e", "::debug::x", "`|<img src=x>", "#"} {
		quoted, _ := json.Marshal(hostile)
		f.Add(regexp.MustCompile(`"(agent-2|west|shop/infra|https:[^"]*|sudo[^"]*)"`).ReplaceAllLiteralString(fleet, string(quoted)))
		f.Add(regexp.MustCompile(`"(`+reporttest.Blob+`|wrong_certificate|Example Root|Mend it.|10.1.0.4[^"]*|basic|ecr|key1|acct.priv[^"]*)"`).ReplaceAllLiteralString(saved, string(quoted)))
	}
	obeyed := regexp.MustCompile(`(?m)##(vso)?\[|^\s*::\w+( .*)?::`)
	markup := regexp.MustCompile(`(^|[^\\])<`)
	codeBlocks := regexp.MustCompile("(?m)^```+\n.*\n```+$")
	f.Fuzz(func(t *testing.T, data string) {
		r, err := report.Read(strings.NewReader(data))
		if err != nil {
			return
		}
		merged := report.NewCollector(report.CollectorOptions{MaxHosts: 3})
		if merged.Merge(reporttest.Fleet()) == nil && merged.Merge(r) == nil {
			write(t, merged.Report(), HTML)
		}
		markdown := write(t, r, Markdown)
		for _, out := range []string{verdict(t, r), write(t, r, Text), markdown, difference(t, reporttest.Incident(), r), difference(t, r, reporttest.Incident())} {
			if match := obeyed.FindString(out); match != "" && !strings.HasPrefix(strings.TrimSpace(match), "::1 ") ||
				strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("unsafe for a log:\n%q", out)
			}
		}
		if counts, _ := elements(t, write(t, r, HTML)); counts["img"]+counts["script"] > 0 || markup.MatchString(codeBlocks.ReplaceAllString(markdown, "")) {
			t.Errorf("markup got through: %v\n%s", counts, markdown)
		}
		if report.Compare(r, r).Changed() {
			t.Errorf("it differs from itself:\n%s", difference(t, r, r))
		}
	})
}

func difference(t testing.TB, a, b report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := report.Compare(a, b).Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
