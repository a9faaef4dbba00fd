package parent

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const basicScheme = "Basic"

// A method is a way to log in: the scheme in the header, and what makes its tokens. The zero value sends nothing.
type method struct{ scheme, mechanism string }

var (
	byBasic     = method{scheme: basicScheme}
	byNegotiate = method{Negotiate, Negotiate}
	byNTLM      = method{NTLM, NTLM}
	// A parent that offers Negotiate alone mostly takes NTLM's tokens under that name, as Windows sends them.
	byNTLMInNegotiate = method{Negotiate, NTLM}
)

// A step is a place in a parent's list of methods.
type step struct {
	index int
	// failures say why methods before it could not even be tried.
	failures []string
}

// methodsFor begins with the one that is sent unasked. That is Basic, as with other
// clients, unless the user has a domain: such a password must not go in the clear for nothing.
func methodsFor(proxy *url.URL) []method {
	switch {
	case Authorization(proxy) == "":
		return []method{{}, byNegotiate, byNTLM}
	case strings.ContainsAny(proxy.User.Username(), `\@`):
		return []method{{}, byNegotiate, byNTLM, byNTLMInNegotiate, byBasic}
	}
	return []method{byBasic, byNegotiate, byNTLM, byNTLMInNegotiate}
}

// next returns the step to try after a refusal of c's, and has new connections begin with it.
// When none is left it explains the refusal, and they begin at the start.
func (c *Conn) next(ctx context.Context, reply *http.Response) (step, error) {
	p := c.proxy
	refusal := &Error{Cause: inspect.CauseParentRefused, Status: reply.StatusCode, Detail: status(reply, p.url)}
	if reply.StatusCode != http.StatusProxyAuthRequired {
		return step{}, refusal
	}
	refusal.Challenges = reply.Header.Values("Proxy-Authenticate")
	offered := schemes(refusal.Challenges)
	offers := func(scheme string) bool {
		return slices.ContainsFunc(offered, func(s string) bool { return strings.EqualFold(s, scheme) }) || len(offered) == 0 && scheme == basicScheme
	}
	tried, failures := c.method(), slices.Clone(c.step.failures)
	if c.failure != nil {
		failures = append(failures, tried.mechanism+": "+c.failure.Error())
	}
	if tried == byNegotiate {
		p.identity.Forget()
	}
	for i := c.step.index + 1; i < len(p.methods); i++ {
		m := p.methods[i]
		if !offers(m.scheme) || m == byNTLMInNegotiate && offers(NTLM) || m == byBasic && p.refusals.barsBasic() {
			continue
		}
		if err := p.canStart(ctx, m); err != nil {
			failures = append(failures, m.mechanism+": "+err.Error())
			if IsUnknownPrincipal(err) {
				refusal.Reason = inspect.ReasonUnknownPrincipal
			}
			continue
		}
		next := step{i, failures}
		p.first.Store(&next)
		return next, nil
	}

	p.first.Store(new(step))
	switch {
	case offers(tried.scheme) && c.failure == nil:
		refusal.Cause = inspect.CauseParentBadLogin
		refusal.Detail = sanitize.Text(strings.Join(append([]string{refusal.Detail + " to " + tried.scheme}, failures...), "; "))
	case len(failures) > 0:
		refusal.Cause, refusal.Detail = inspect.CauseParentNoIdentity, sanitize.Text(strings.Join(failures, "; "))
	case offers(basicScheme) && p.identity.User == nil:
		refusal.Cause = inspect.CauseParentWantsLogin
	default:
		refusal.Cause = inspect.CauseParentScheme
		if list := strings.Join(offered, ", "); !echoes(list, p.url) {
			refusal.Detail = sanitize.Text(list)
		}
	}
	return step{}, refusal
}

// canStart says why there is no ticket or identity for a method, if there is none.
func (p *Proxy) canStart(ctx context.Context, m method) error {
	if m.mechanism == "" {
		return nil
	}
	exchange, err := p.identity.Start(ctx, m.mechanism)
	if err == nil {
		exchange.Close()
	}
	return err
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
