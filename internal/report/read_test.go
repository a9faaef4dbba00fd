package report_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utf16 "golang.org/x/text/encoding/unicode"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func TestReadAsUsersSaveIt(t *testing.T) {
	want := reporttest.Incident()
	want.Hosts[0].Issuer = "Autorité → 根"
	saved := reporttest.JSON(t, want)
	windows := strings.ReplaceAll(saved, "\n", "\r\n")
	wide := func(order utf16.Endianness) string {
		s, _ := utf16.UTF16(order, utf16.UseBOM).NewEncoder().String(windows)
		return s
	}
	for name, data := range map[string]string{
		"as written": saved, "BOM and CRLF": "\ufeff" + windows, "PowerShell": wide(utf16.LittleEndian), "UTF-16BE": wide(utf16.BigEndian),
		"a field from a later release": strings.Replace(saved, "{", `{"weather": [1],`, 1),
	} {
		got, err := report.Read(strings.NewReader(data))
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
	got, err := report.Read(file)
	if diff := cmp.Diff(reporttest.Incident(), got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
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
		if _, err := report.Read(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}
