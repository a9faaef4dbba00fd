package report

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	utf16 "golang.org/x/text/encoding/unicode"
)

func TestReadAsUsersSaveIt(t *testing.T) {
	want := incident()
	want.Hosts[0].Issuer = "Autorité → 根"
	saved := render(t, want, JSON)
	windows := strings.ReplaceAll(saved, "\n", "\r\n")
	wide := func(order utf16.Endianness) string {
		s, _ := utf16.UTF16(order, utf16.UseBOM).NewEncoder().String(windows)
		return s
	}
	for name, data := range map[string]string{
		"as written": saved, "BOM and CRLF": "\ufeff" + windows, "PowerShell": wide(utf16.LittleEndian), "UTF-16BE": wide(utf16.BigEndian),
		"a field from a later release": strings.Replace(saved, "{", `{"weather": [1],`, 1),
	} {
		got, err := Read(strings.NewReader(data))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

// testdata/v1.json is never rewritten: it stands for the files that users keep.
func TestReadVersion1(t *testing.T) {
	file, err := os.Open("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	got, err := Read(file)
	if err != nil || Diff(got, incident()).Changed() || verdict(t, got) != verdict(t, incident()) {
		t.Errorf("%v\n%s", err, difference(t, got, incident()))
	}
}

func TestReadNamesTheTrouble(t *testing.T) {
	for data, want := range map[string]string{
		" \n":                                  "empty",
		"tlsmedic: SECRET":                     "not a JSON report",
		"<!doctype html>":                      "not a JSON report",
		"{\n\"version\": 1,\n\"hosts\": [":     "cut short, at line 3",
		"{\"version\":1}\n{\"version\":1}\n":   "or a history",
		`{"name": "SECRET"}`:                   "not a tlsmedic report",
		`{"version": 1}`:                       "not a tlsmedic report",
		`{"version": 4, "lineage": "SECRET"}`:  "not a tlsmedic report",
		`{"version": 1, "hosts": ["SECRET"]}`:  "not a tlsmedic report",
		`{"version": 2, "hosts": {"a": null}}`: "version 2 report, and this tlsmedic reads version 1: upgrade",
	} {
		if _, err := Read(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

// FuzzRead checks that any report that is read can be shown and compared, and that its text stays text.
func FuzzRead(f *testing.F) {
	saved := render(f, incident(), JSON)
	f.Add(saved)
	f.Add(`{"version":1,"hosts":[{}],"timeline":{"step_seconds":-1,"buckets":[{"ok":-5}]}}`)
	for _, hostile := range []string{"<img src=x> ##vso[task.debug]x\n::debug::x \x1b[2J\u202e", "::debug::x", "`|<img src=x>", "#"} {
		quoted, _ := json.Marshal(hostile)
		f.Add(regexp.MustCompile(`"(`+blob+`|wrong_certificate|Example Root|Mend it.|10.1.0.4[^"]*|basic|ecr|key1|acct.priv[^"]*)"`).ReplaceAllLiteralString(saved, string(quoted)))
	}
	obeyed := regexp.MustCompile(`(?m)##(vso)?\[|^\s*::\w+( .*)?::`)
	markup := regexp.MustCompile(`(^|[^\\])<`)
	f.Fuzz(func(t *testing.T, data string) {
		r, err := Read(strings.NewReader(data))
		if err != nil {
			return
		}
		markdown := render(t, r, Markdown)
		for _, out := range []string{verdict(t, r), render(t, r, Text), markdown, difference(t, incident(), r), difference(t, r, incident())} {
			if match := obeyed.FindString(out); match != "" && !strings.HasPrefix(strings.TrimSpace(match), "::1 ") ||
				strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("unsafe for a log:\n%q", out)
			}
		}
		if counts, _ := elements(t, render(t, r, HTML)); counts["img"]+counts["script"] > 0 || markup.MatchString(markdown) {
			t.Errorf("markup got through: %v\n%s", counts, markdown)
		}
		if Diff(r, r).Changed() {
			t.Errorf("it differs from itself:\n%s", difference(t, r, r))
		}
	})
}
