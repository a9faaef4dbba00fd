package parent

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// An Error is why a parent proxy gave no way through.
type Error struct {
	Cause inspect.Cause
	// Status is the parent's own, if it speaks HTTP.
	Status int
	Reason inspect.Reason
	// Detail is clean text: a status, the schemes on offer, or what broke.
	Detail string

	// Down says that the parent itself is out of reach, so that another way may be tried.
	Down bool
	// Challenges are the Proxy-Authenticate fields of a 407.
	Challenges []string
	// Fault, if not nil, is what a gateway found when it tried.
	Fault *inspect.Fault

	ended error // the context's error, if that is what stopped the attempt
}

// Symptom returns the error as evidence.
func (e *Error) Symptom() inspect.Symptom {
	s := inspect.Symptom{Cause: e.Cause, Status: e.Status, Reason: e.Reason, Detail: e.Detail}
	if e.Status >= http.StatusInternalServerError {
		s.Reason = inspect.ReasonParentCannotReach
	}
	return s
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
		what = "wants a kind of login that tlsmedic lacks"
	case inspect.CauseParentNoIdentity:
		what = "wants a login that could not be made"
	default:
		what = "cannot be used"
	}
	return "the parent proxy " + what + ": " + cmp.Or(e.Detail, string(e.Cause))
}

// Unwrap returns the context's error, if the attempt was cancelled or timed out.
func (e *Error) Unwrap() error { return e.ended }

const stepTLS = "TLS handshake"

// unreachable words the failure of a step that brought no reply. No step means connecting.
func unreachable(ctx context.Context, step string, err error) *Error {
	e := &Error{Cause: inspect.CauseParentUnreachable, ended: ctx.Err()}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		err = op.Err // the two addresses say nothing new
	}
	_, otherName := errors.AsType[x509.HostnameError](err)
	header, notTLS := errors.AsType[tls.RecordHeaderError](err)
	// As for browsers, one that hangs up or stays silent is down, as behind a load balancer. One that speaks another protocol is a mistake in its URL.
	e.Down = !errors.Is(e.ended, context.Canceled) && !notTLS && !errors.Is(err, errNotHTTP) && !errors.Is(err, errTooLong)
	switch {
	case step == "":
		e.Detail = sanitize.Error(err)
	case errors.Is(e.ended, context.Canceled):
		e.Detail = step + " was cancelled"
	case e.ended != nil:
		e.Detail = step + " timed out"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		e.Detail = "it closed the connection during the " + step
	case notTLS && string(header.RecordHeader[:]) == "HTTP/":
		e.Reason, e.Detail = inspect.ReasonParentPlainHTTP, "it speaks plain HTTP: write http:// in its URL"
	case notTLS:
		e.Reason, e.Detail = inspect.ReasonParentPlainHTTP, "it does not speak TLS, and so perhaps plain HTTP"
	case otherName:
		e.Detail = step + " failed: its certificate is for another name"
	default:
		e.Detail = sanitize.Text(step + " failed: " + sanitize.Error(err))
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

// IsUnknownPrincipal reports whether the KDC does not know the parent's name. The Kerberos library's errors have no types.
func IsUnknownPrincipal(err error) bool {
	return strings.Contains(err.Error(), "KDC_ERR_S_PRINCIPAL_UNKNOWN")
}
