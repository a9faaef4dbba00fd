package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 2, 10, 12, 0, 0, 0, time.UTC)
	for typed, want := range map[string]string{
		"90m":                       "2026-02-10 10:30:00",
		"1.5D":                      "2026-02-09 00:00:00",
		"1w ago":                    "2026-02-03 12:00:00",
		"-2 h":                      "2026-02-10 10:00:00",
		"2026-01-31":                "2026-01-31 00:00:00",
		"2026-01-31 08:15 UTC":      "2026-01-31 08:15:00",
		"2026-01-31T08:15:00+01:00": "2026-01-31 07:15:00",
		"7":                         "",
		"01/02/2026":                "",
		"1h2d":                      "",
		"2000000w":                  "",
	} {
		since, err := parseSince(typed, now)
		if got := since.UTC().Format(time.DateTime); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("parseSince(%q) = %s, %v", typed, got, err)
		}
	}
}

// An age never lies in the future.
func FuzzParseSince(f *testing.F) {
	f.Add("7d")
	f.Add("--15250w")
	f.Fuzz(func(t *testing.T, typed string) {
		now := time.Date(20000, 1, 1, 0, 0, 0, 0, time.UTC) // after every date that can be typed
		if since, err := parseSince(typed, now); err == nil && since.After(now) {
			t.Errorf("parseSince(%q) = %v", typed, since)
		}
	})
}

func TestParsePaths(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/ci")
	t.Setenv("USERPROFILE", "/home/ci")
	if err := os.Mkdir("x,y", 0o700); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string][]string{
		"my report.json":  {"my report.json"},
		"a.json, ~/b.md,": {"a.json", filepath.FromSlash("/home/ci/b.md")},
		"x,y/r.json":      {"x,y/r.json"},
		"x,y":             {"x,y"},
	} {
		if got, _ := parsePaths(typed); !slices.Equal(got, want) {
			t.Errorf("parsePaths(%q) = %q", typed, got)
		}
	}
}

func TestDefaultStateDir(t *testing.T) {
	absolute := filepath.ToSlash(t.TempDir())
	for _, c := range []struct{ goos, name, value, want string }{
		{"linux", "HOME", "/home/ci", "/home/ci/.local/state/tlsmedic"},
		{"linux", "XDG_STATE_HOME", absolute, absolute + "/tlsmedic"},
		{"linux", "XDG_STATE_HOME", "relative", "/var/lib/tlsmedic"},
		{"darwin", "HOME", "/Users/ci", "/Users/ci/Library/Application Support/tlsmedic"},
		{"windows", "LOCALAPPDATA", "C:/Local", "C:/Local/tlsmedic"},
	} {
		got := defaultStateDir(c.goos, func(name string) string { return map[string]string{c.name: c.value}[name] })
		if filepath.ToSlash(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
