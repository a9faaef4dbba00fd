package parent

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// An Error is why a parent proxy gave no way through.
type Error struct {
	Cause inspect.Cause
	// Detail is clean text: a status, the schemes on offer, or what broke.
	Detail string

	ended error // the context's error, if that is what stopped the attempt
}

func (e *Error) Error() string {
	var what string
	switch e.Cause {
	case inspect.CauseParentRefused:
		what = "refused"
	case inspect.CauseParentWantsLogin:
		what = "wants a login"
	case inspect.CauseParentBadLogin:
		what = "refused the login"
	case inspect.CauseParentScheme:
		what = "wants a login other than Basic"
	default:
		what = "cannot be used"
	}
	return "the parent proxy " + what + ": " + e.Detail
}

// Unwrap returns the context's error, if the attempt was cancelled or timed out.
func (e *Error) Unwrap() error { return e.ended }

// unreachable words the failure of a step that brought no reply.
func unreachable(ctx context.Context, step string, err error) *Error {
	e := &Error{Cause: inspect.CauseParentUnreachable, ended: ctx.Err()}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		err = op.Err // the two addresses say nothing new
	}
	_, otherName := errors.AsType[x509.HostnameError](err)
	switch {
	case errors.Is(e.ended, context.Canceled):
		e.Detail = step + " was cancelled"
	case e.ended != nil:
		e.Detail = step + " timed out"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		e.Detail = "it closed the connection during the " + step
	case otherName:
		e.Detail = step + " failed: its certificate is for another name"
	default:
		e.Detail = sanitize.Text(step + " failed: " + sanitize.Error(err))
	}
	return e
}

// Refusal explains a reply by which proxy turned a request down. It reads only the reply's head.
func Refusal(resp *http.Response, proxy *url.URL) *Error {
	e := &Error{Cause: inspect.CauseParentRefused, Detail: status(resp, proxy)}
	if resp.StatusCode != http.StatusProxyAuthRequired {
		return e
	}
	offered := schemes(resp.Header.Values("Proxy-Authenticate"))
	isBasic := func(scheme string) bool { return strings.EqualFold(scheme, "Basic") }
	switch {
	case len(offered) > 0 && !slices.ContainsFunc(offered, isBasic):
		e.Cause = inspect.CauseParentScheme
		if list := strings.Join(offered, ", "); !echoes(list, proxy) {
			e.Detail = sanitize.Text(list)
		}
	case Authorization(proxy) == "":
		e.Cause = inspect.CauseParentWantsLogin
	default:
		e.Cause = inspect.CauseParentBadLogin
	}
	return e
}

// status keeps the proxy's own reason phrase, which often names the policy, only
// where it can hold no secret: a CONNECT has no path for the proxy to repeat.
func status(resp *http.Response, proxy *url.URL) string {
	code := strconv.Itoa(resp.StatusCode)
	phrase := strings.TrimSpace(strings.TrimPrefix(resp.Status, code))
	if phrase == "" || resp.Request == nil || resp.Request.Method != http.MethodConnect || echoes(phrase, proxy) {
		phrase = http.StatusText(resp.StatusCode)
	}
	return sanitize.Text(code + " " + sanitize.HideURLs(phrase))
}

// echoes reports whether text repeats any of proxy's credentials. Some proxies take a token as the user.
func echoes(text string, proxy *url.URL) bool {
	password, _ := proxy.User.Password()
	encoded := strings.TrimRight(strings.TrimPrefix(Authorization(proxy), "Basic "), "=")
	return slices.ContainsFunc([]string{proxy.User.Username(), password, encoded}, func(secret string) bool {
		return secret != "" && strings.Contains(text, secret)
	})
}

// schemes lists the schemes of challenges (RFC 9110, section 11.3), each once.
// A comma parts both challenges and parameters; only a parameter has "=" after its first word.
func schemes(challenges []string) []string {
	var found []string
	for _, challenge := range challenges {
		for item := range strings.SplitSeq(withoutQuoted(challenge), ",") {
			word, rest, _ := strings.Cut(strings.TrimSpace(item), " ")
			isScheme := httpguts.ValidHeaderFieldName(word) && !strings.HasPrefix(strings.TrimSpace(rest), "=")
			if isScheme && !slices.Contains(found, word) {
				found = append(found, word)
			}
		}
	}
	return found
}

// withoutQuoted drops quoted strings, which may hold commas.
func withoutQuoted(s string) string {
	var out strings.Builder
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case !quoted:
			out.WriteByte(s[i])
		case s[i] == '\\':
			i++
		}
	}
	return out.String()
}
