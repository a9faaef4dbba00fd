package hostname

import (
	"net"
	"strconv"
	"strings"
	"testing"
)

var pasted = map[string]string{
	"ACCT.Blob.core.windows.net.":             "acct.blob.core.windows.net:0",
	" vault.test:8200\r\n":                    "vault.test:8200",
	`"https://ci:p@ss@a.test:444/x?sig=a@b"`:  "a.test:444",
	"a.test/path?next=https://elsewhere.test": "a.test:0",
	"bücher.example":                          "xn--bcher-kva.example:0",
	"_acme.my_host.test":                      "_acme.my_host.test:0",
	"[2001:DB8:0::1]:443":                     "[2001:db8::1]:443",
	"[::1]":                                   "[::1]:0",
	"::1":                                     "[::1]:0",
	"[::ffff:127.0.0.1]:80":                   "127.0.0.1:80",
	"":                                        "",
	"a..test":                                 "",
	"a b.test":                                "",
	"\xff.test":                               "",
	"a.test:0":                                "",
	"a.test:99999":                            "",
	"a.test:SECRET":                           "",
	strings.Repeat("a", 64) + ".test":         "",
}

func TestParse(t *testing.T) {
	for typed, want := range pasted {
		host, port, err := Parse(typed)
		if got := net.JoinHostPort(host, strconv.Itoa(port)); (err == nil) != (want != "") || err == nil && got != want {
			t.Errorf("Parse(%q) = %s, %v; want %q", typed, got, err, want)
		}
		if err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("the error repeats the input: %v", err)
		}
	}
}

// A host has one spelling, and that is safe to print.
func FuzzParse(f *testing.F) {
	for typed := range pasted {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		host, _, err := Parse(typed)
		if err != nil {
			return
		}
		unsafe := strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("/?#@", r) })
		if again, err := Normalize(host); err != nil || again != host || unsafe {
			t.Errorf("Parse(%q) = %q, and then %q, %v", typed, host, again, err)
		}
	})
}
