// Package sanitize cleans all text that tlsmedic did not write: names and
// issuers from peers, and the text of errors.
package sanitize

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// fieldLimit fits the longest DNS name, and keeps a hostile one from filling a log.
const fieldLimit = 255

const ellipsis = "…"

// Text returns s printable, on one line and bounded, with nothing that a
// terminal or a CI runner would obey. Cleaning twice changes nothing.
func Text(s string) string { return Line(s, fieldLimit) }

// Line is Text with a limit of its own, in bytes.
func Line(s string, limit int) string {
	s = strings.TrimSpace(strings.Map(printable, s))
	// GitHub and Azure runners obey "##[" and "##vso[" anywhere in a line,
	// and GitHub obeys "::name::" at its start.
	for strings.Contains(s, "##") {
		s = strings.ReplaceAll(s, "##", "# #")
	}
	if looksLikeCommand(s) {
		s = ": " + s[1:]
	}
	return truncate(s, limit)
}

// printable turns white space into a space, and other control and formatting characters into "?".
func printable(r rune) rune {
	switch {
	case unicode.IsSpace(r):
		return ' '
	case r == utf8.RuneError || !unicode.IsPrint(r):
		return '?'
	}
	return r
}

// looksLikeCommand spares an IPv6 address such as ::1, which has "::" only once.
func looksLikeCommand(s string) bool {
	rest, ok := strings.CutPrefix(s, "::")
	return ok && strings.Contains(rest, "::") && !strings.HasPrefix(rest, "1 ")
}

func truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	cut := max(0, limit-len(ellipsis))
	for cut > 0 && !utf8.RuneStart(s[cut]) {
		cut--
	}
	return s[:cut] + ellipsis
}

var (
	urls   = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*://)(?:[^\s/?#]*@)?([^\s/?#"']*)[^\s"']*`)
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// Error returns err's text with no secret in it. URLs are cut down to their
// host, and quoted strings are emptied, since net/http quotes the bytes that it
// cannot parse.
func Error(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if withURL, ok := errors.AsType[*url.Error](err); ok && withURL.Err != nil {
		text = strings.Replace(text, withURL.Error(), withURL.Err.Error(), 1)
	}
	return Text(HideURLs(quoted.ReplaceAllString(text, `"…"`)))
}

// HideURLs cuts each URL in s down to its scheme, host and port.
func HideURLs(s string) string { return urls.ReplaceAllString(s, "$1$2") }

var (
	// urlLogin follows a scheme or, with none, has a password. So an address for mail, or git's "git@host:path", is no login.
	urlLogin = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*://)(?:[^\s/?#@]*|[^\s/?#@:]*:[^\d\s]\S*)@|(^|\s)[^\s/:@]+:[^\s/@]+@([\w-]+(?:[./]|:\d+\b|$))`)
	// urlQuery also takes a fragment, where some logins put a token.
	urlQuery = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*://[^\s?#]*)[?#]\S*|([\w-]\.[a-z]+(?::\d+)?(?:/[^\s?]*)?)\?\S*=\S*`)
)

// Label is Text for a user's own words, with the login and the query taken out of each URL.
func Label(s string) string {
	return Text(urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(s, "$1$2$3"), "$1$2"))
}

// HasQuery reports whether s holds a URL with a query.
func HasQuery(s string) bool { return urlQuery.MatchString(s) }

// Markdown returns clean text as Markdown that renders as that very text, in a paragraph or a table cell.
func Markdown(s string) string {
	var out strings.Builder
	for _, r := range s {
		if strings.ContainsRune("\\`*_[]<>|~&#!$@", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(printable(r))
	}
	return out.String()
}

// GitHub escapes clean text for the message of a workflow command.
func GitHub(s string) string {
	return strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A").Replace(s)
}

// Azure escapes clean text for the message of an Azure Pipelines logging command.
func Azure(s string) string {
	return strings.NewReplacer("%", "%AZP25", "\r", "%0D", "\n", "%0A").Replace(s)
}
