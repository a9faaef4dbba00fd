package sanitize

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"Zscaler Root CA":         "Zscaler Root CA",
		"Autorité → 認証局":          "Autorité → 認証局",
		"a\r\nb\tc":               "a  b c",
		"\x1b[2Jwiped":            "?[2Jwiped",
		"gnp\u202e.exe":           "gnp?.exe",
		"bad\xffbyte":             "bad?byte",
		"x ##vso[task.debug]":     "x # #vso[task.debug]",
		"###[error]":              "# # #[error]",
		"\n::error::boom":         ": :error::boom",
		"::1 served ::2's number": "::1 served ::2's number",
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestErrorHoldsNoSecret(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{nil, ""},
		{fmt.Errorf("push: %w", &url.Error{Op: "Get", URL: "https://h/SECRET", Err: errors.New("refused")}), "push: refused"},
		{errors.New("cannot fetch https://ci:SECRET@host.test:8443/SECRET?sig=SECRET now"), "cannot fetch https://host.test:8443 now"},
		{errors.New(`malformed HTTP response "SECRET \" SECRET"`), `malformed HTTP response "…"`},
	} {
		if got := Error(c.err); got != c.want {
			t.Errorf("Error(%v) = %q, want %q", c.err, got, c.want)
		}
	}
}

func TestEscapes(t *testing.T) {
	for got, want := range map[string]string{
		Markdown("<b>[x](y)|*"): `\<b\>\[x\](y)\|\*`,
		GitHub("5%\nx"):         "5%25%0Ax",
		Azure("5%\nx"):          "5%AZP25%0Ax",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "::a::b", "####[x", strings.Repeat("é", 200), " \x00#\x00#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, in string) {
		got := Text(in)
		unprintable := strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) })
		if len(got) > fieldLimit || !utf8.ValidString(got) || unprintable || strings.Contains(got, "##") || Text(got) != got {
			t.Errorf("Text(%q) = %q, and then %q", in, got, Text(got))
		}
	})
}

func TestLabelLosesLoginsAndQueries(t *testing.T) {
	for typed, want := range map[string]string{
		"https://ci:SECRET@git.test/a/b.git?token=SECRET#SECRET": "https://git.test/a/b.git",
		"https://SECRET@git.test/a@v1":                           "https://git.test/a@v1",
		"https://ci:p/SECRET?@git.test":                          "https://git.test",
		"https://git.test:8443/a@v1":                             "https://git.test:8443/a@v1",
		"from ci:SECRET@git.test/a?sig=SECRET today":             "from git.test/a today",
		"git@git.test:a/b.git":                                   "git@git.test:a/b.git",
		"ann@corp.test, is it build #7?":                         "ann@corp.test, is it build #7?",
		"app:1.2@sha256:9f":                                      "app:1.2@sha256:9f",
	} {
		if got := Label(typed); got != want {
			t.Errorf("%s became %s", typed, got)
		}
	}
}
