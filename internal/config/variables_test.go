package config

import (
	"maps"
	"strings"
	"testing"
)

func TestStrays(t *testing.T) {
	flags := []string{"intercept", "no-intercept", "rerun", "report", "report-to", "state-dir", "dns"}
	const fine = "none"
	for entry, want := range map[string]string{
		"TLSMEDIC_INTERCPT=all":            "TLSMEDIC_INTERCEPT",
		"TLSMEDIC_NOINTERCEPT=all":         "TLSMEDIC_NO_INTERCEPT",
		"TLSMEDIC_RERUNS=2":                "TLSMEDIC_RERUN",
		"TLSMEDIC_STATE=/x":                "TLSMEDIC_STATE_DIR",
		"TLSMEDIC_DISABLED=1":              "TLSMEDIC_DISABLE",
		"tlsmedic_dns=::1":                 "TLSMEDIC_DNS",
		"TLSMEDIC_COLOUR=1":                "",
		"TLSMEDIC_INTERCPT=":               fine,
		"TLSMEDIC_REPORT_TO=x":             fine,
		"TLSMEDIC_SAVED_NO_PROXY=x":        fine,
		"TLSMEDIC_SERVICE_HOST=10.0.0.1":   fine,
		"TLSMEDIC_PORT_8899_TCP_ADDR=x":    fine,
		"TLSMEDIC_NODE_SERVICE_PORT_WEB=1": fine,
		"PATH=/bin":                        fine,
	} {
		got := fine
		if strays := Strays([]string{entry}, flags, false); len(strays) > 0 {
			got = strays[0].Nearest
		}
		if got != want {
			t.Errorf("%s: got %q", entry, got)
		}
	}
	if strays := Strays([]string{"Tlsmedic_Dns=::1"}, flags, true); strays != nil {
		t.Errorf("where case does not count: %v", strays)
	}
}

func TestLabels(t *testing.T) {
	for typed, want := range map[string]Labels{
		"pool=west":                 {"pool": "west"},
		" pool = west, os=linux;\n": {"pool": "west", "os": "linux"},
		"team=a, b and c,url=x=y":   {"team": "a, b and c", "url": "x=y"},
		"pool=west,pool=":           {},
		"note=a\x1b[0m":             {"note": "a?[0m"},
		"west":                      nil,
		"my pool=west":              nil,
	} {
		var got Labels
		if err := got.Add(typed); (err != nil) != (want == nil) || !maps.Equal(got, want) {
			t.Errorf("%q: got %v, %v", typed, got, err)
		}
	}
}

// Labels that are accepted are few, and fit on a line.
func FuzzLabels(f *testing.F) {
	f.Add("a=1,b=2;c=x,y")
	f.Fuzz(func(t *testing.T, typed string) {
		var labels Labels
		if labels.Add(typed) != nil {
			return
		}
		for key, value := range labels {
			if len(labels) > LabelLimit || !IsLabelKey(key) || value == "" || strings.ContainsAny(value, "\r\n\x1b") {
				t.Errorf("%q gave %q", typed, labels)
			}
		}
	})
}
