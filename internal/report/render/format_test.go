package render

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func TestOutput(t *testing.T) {
	r := reporttest.Incident()
	for file, got := range map[string]string{
		"verdict.txt": verdict(t, r), "report.txt": write(t, r, Text), "report.md": write(t, r, Markdown), "report.json": write(t, r, JSON),
		"fleet.txt": write(t, reporttest.Fleet(), Text), "fleet.md": write(t, reporttest.Fleet(), Markdown),
	} {
		path := filepath.Join("testdata", file)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got); err != nil || diff != "" {
			t.Errorf("%s (-want +got; -update rewrites it): %v\n%s", file, err, diff)
		}
	}
}

func TestEveryFormatSaysWhoAndWhere(t *testing.T) {
	r := reporttest.Build("agent-7", 1)
	r.Runs[0].Labels, r.Notices = map[string]string{"pool": "west"}, map[string]int{"forbidden": 2}
	for _, format := range []Format{Text, Markdown, HTML} {
		reporttest.WantAll(t, write(t, r, format), "agent-7, vm-agent-7, 10.1.0.9", "shop/infra 4701", "pool=west", "exit code 0", r.Runs[0].Build.URL, "2 forbidden")
	}
}

func TestOnlyAWebAddressBecomesALink(t *testing.T) {
	for _, link := range []string{"javascript:alert(1)", "https://user:secret@ci.test/", "https://ci.test/?a b", "//ci.test"} {
		if got := buildLink(report.Run{Build: report.Build{URL: link}}); got != "" {
			t.Errorf("%s became %s", link, got)
		}
	}
}

func TestEmptyReport(t *testing.T) {
	r := reporttest.Collect()
	reporttest.WantAll(t, write(t, r, JSON), `"version": 1`, `"hosts": []`)
	reporttest.WantAll(t, write(t, r, Markdown), "no connections")
	reporttest.WantAll(t, write(t, r, HTML), "No connection reached the proxy")
}

func TestFormatNames(t *testing.T) {
	for path, want := range map[string]Format{"r.json": JSON, "a.b/R.HTML": HTML, "r.htm": HTML, "r.markdown": Markdown, "r.md": Markdown, "r.txt": Text, "json": "", "r.xml": ""} {
		if got, err := FormatOf(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: %q, %v", path, got, err)
		}
	}
	if _, err := ParseFormat("yaml"); err == nil || !strings.Contains(err.Error(), "text, json, md or html") {
		t.Errorf("got %v", err)
	}
}

func TestWriteErrorsAreReturned(t *testing.T) {
	reader, closed := io.Pipe()
	reader.Close()
	for _, format := range []Format{Text, JSON, Markdown, HTML, "yaml"} {
		if Write(closed, reporttest.Incident(), format, false) == nil {
			t.Errorf("%s: no error", format)
		}
	}
}

// elements counts the elements of a page by name, and returns its text.
func elements(t testing.TB, page string) (counts map[string]int, text string) {
	root, err := html.Parse(strings.NewReader(strings.ReplaceAll(page, "<wbr>", "")))
	if err != nil {
		t.Fatal(err)
	}
	counts = map[string]int{}
	var words []string
	for n := range root.Descendants() {
		if n.Type == html.ElementNode {
			counts[n.Data]++
		} else if n.Type == html.TextNode && n.Parent.Data != "style" {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	return counts, strings.Join(words, " ")
}

func TestHTMLStandsAlone(t *testing.T) {
	page := write(t, reporttest.Incident(), HTML)
	counts, text := elements(t, page)
	if counts["script"]+counts["a"]+counts["img"]+counts["input"] > 0 || counts["details"] != 6 || strings.Contains(page, "url(") || strings.Contains(page, "ZgotmplZ") {
		t.Errorf("elements: %v", counts)
	}
	reporttest.WantAll(t, text,
		"Name "+reporttest.Blob+" Azure Blob Storage DNS chain · fault here acct.privatelink.blob.core.windows.net resolver 10.0.0.2:53 TTL 30 s "+
			"Address 10.1.0.4 also the address of kv1.vault.azure.net Certificate *.vault.azure.net +99 Azure Key Vault",
		"X25519MLKEM768", "basic 9f2c41d07be3, probably minted by the ecr call", "Its issuer is unknown here.")
}

func TestEveryKindHasAPlaceInThePicture(t *testing.T) {
	for _, kind := range inspect.Kinds() {
		if _, text := elements(t, write(t, reporttest.Collect(reporttest.Fault(reporttest.Blob, kind, inspect.Info)), HTML)); strings.Count(text, "· fault here") != 1 {
			t.Errorf("%s: %s", kind, text)
		}
	}
}

func crowd(hosts, findingsEach int) report.Report {
	c := report.NewCollector(report.CollectorOptions{MaxHosts: hosts})
	for n := range hosts {
		c.Observe(reporttest.Good(reporttest.Numbered(n), "10.0.0.1", n))
		for _, kind := range inspect.Kinds()[:findingsEach] {
			c.Observe(reporttest.Fault(reporttest.Numbered(n), kind, inspect.Error))
		}
	}
	return c.Report()
}

func TestLargeReportsAreBounded(t *testing.T) {
	r := crowd(markdownHosts+1, 3)
	reporttest.WantAll(t, write(t, r, Markdown), "And 2,953 more", "And 1 more.")
	if page := write(t, r, HTML); strings.Count(page, "<article") > cardLimit+featuredLimit || strings.Count(page, "And 2 more") != len(r.Hosts) {
		t.Errorf("%d cards", strings.Count(page, "<article"))
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, hosts := range []int{1000, 10000} {
		r := crowd(hosts, 0)
		for _, format := range []Format{Text, JSON, HTML} {
			b.Run(fmt.Sprint(hosts, " hosts as ", format), func(b *testing.B) {
				for b.Loop() {
					_ = Write(io.Discard, r, format, false)
				}
			})
		}
	}
}

func write(t testing.TB, r report.Report, format Format) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, r, format, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func verdict(t testing.TB, r report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := Verdict(&out, r, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
