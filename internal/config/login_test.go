package config

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	got, err := parse([]byte("\ufeff# agents\r\nci:s3:cr et#\r\n\r\n  CORP\\ann:pä  "))
	if want := []Login{{"ci", "s3:cr et#"}, {`CORP\ann`, "pä"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParseExplainsWithoutTheText(t *testing.T) {
	for text, want := range map[string]string{
		"# none\n":             "no login",
		"a:b\nSECRET\n":        "line 2",
		"SECRET:":              "line 1",
		":SECRET":              "line 1",
		"ci: SECRET":           "space",
		"ci:$apr1$x$SECRET":    "htpasswd",
		"ci:SECRETp\xe4":       "line 1 is not valid UTF-8",
		"a:b\n\ufeffci:SECRET": "line 2 holds an invisible character",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("parse(%q): %v, want %q", text, err, want)
		}
	}
}

// The checker accepts the logins of the file, and nothing else.
func FuzzChecker(f *testing.F) {
	f.Add([]byte("ci:pw\nann:other\n"), "ci", "other")
	f.Add([]byte("ci:pw"), "cip", "w")
	f.Add([]byte("ci:a:b"), "ci:a", "b")
	f.Add([]byte(""), "", "")
	f.Fuzz(func(t *testing.T, file []byte, user, password string) {
		logins, _ := parse(file)
		accepts := LoginChecker(logins)
		for _, l := range append(logins, Login{user, password}) {
			if got := accepts(l.User, l.Password); got != slices.Contains(logins, l) {
				t.Errorf("accepts(%q, %q) = %v with %v", l.User, l.Password, got, logins)
			}
		}
	})
}
