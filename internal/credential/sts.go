package credential

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// formLimit fits the largest STS request, which has a SAML assertion of up to 100,000 characters.
const formLimit = 128 << 10

var awsDomains = []string{"amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "api.aws", "api.amazonwebservices.com.cn"}

// isSTS knows the global, regional, FIPS, dual-stack and VPC endpoints of AWS STS.
func isSTS(host string) bool {
	named := strings.HasPrefix(host, "sts.") || strings.HasPrefix(host, "sts-fips.") ||
		strings.HasPrefix(host, "vpce-") && (strings.Contains(host, ".sts.") || strings.Contains(host, ".sts-fips."))
	return named && under(host, awsDomains)
}

// stsMints leaves out the actions that only ask, such as GetCallerIdentity.
func stsMints(r *http.Request) bool {
	action := parameter(r.URL.RawQuery, "Action")
	if action == "" {
		action = parameter(peekForm(r), "Action")
	}
	return strings.HasPrefix(action, "Assume") || strings.HasPrefix(action, "Get") && strings.HasSuffix(action, "Token")
}

// peekForm returns r's body if it is a small form that the client sends
// unasked. Reading any other could answer an Expect in the origin's stead, or
// wait on a stream that is itself waiting for the reply.
func peekForm(r *http.Request) string {
	isForm := strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "application/x-www-form-urlencoded")
	if !isForm || r.Body == nil || r.ContentLength <= 0 || r.ContentLength > formLimit || r.Header.Get("Expect") != "" {
		return ""
	}
	form, err := io.ReadAll(io.LimitReader(r.Body, r.ContentLength))
	r.Body = &peeked{head: bytes.NewReader(form), err: err, rest: r.Body}
	return string(form)
}

// peeked is a body whose head was read early. If that ended in an error, so does the body.
type peeked struct {
	head *bytes.Reader
	err  error
	rest io.ReadCloser
}

func (p *peeked) Read(buf []byte) (int, error) {
	switch {
	case p.head.Len() > 0:
		return p.head.Read(buf)
	case p.err != nil:
		return 0, p.err
	}
	return p.rest.Read(buf)
}

func (p *peeked) Close() error { return p.rest.Close() }
