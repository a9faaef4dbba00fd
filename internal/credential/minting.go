package credential

import (
	"net/http"
	"slices"
	"strings"
)

// A call is a kind of request that issues a credential, known by its path.
type call struct {
	kind string
	// domains holds the hosts, each with those below it. Nil means any host.
	domains []string
	// ending is how the path ends, in lower case.
	ending string
	// label, if not empty, must be one of the host's.
	label string
	// post says that only a POST counts.
	post bool
}

var (
	acrDomains    = []string{"azurecr.io", "azurecr.cn", "azurecr.us"}
	githubDomains = []string{"actions.githubusercontent.com", "ghe.com"}
)

// calls is searched in order.
var calls = []call{
	{kind: "acr", domains: acrDomains, ending: "/oauth2/token"},
	{kind: "acr", domains: acrDomains, ending: "/oauth2/exchange"},
	{kind: "entra", ending: "/oauth2/v2.0/token", post: true},
	{kind: "entra", ending: "/oauth2/token", post: true, domains: []string{
		"microsoftonline.com", "microsoftonline.us", "microsoftonline.cn",
		"login.microsoft.com", "login.windows.net", "login.chinacloudapi.cn",
	}},
	{kind: "google", domains: []string{"oauth2.googleapis.com", "sts.googleapis.com", "www.googleapis.com", "accounts.google.com"}, ending: "/token"},
	{kind: "google", domains: []string{"sts.googleapis.com"}, ending: "/oauthtoken"},
	{kind: "google", ending: ":generateaccesstoken", post: true},
	{kind: "google", ending: ":generateidtoken", post: true},
	{kind: "aws-sso", domains: awsDomains, label: "sso", ending: "/federation/credentials"},
	{kind: "aws-sso", domains: awsDomains, label: "oidc", ending: "/token", post: true},
	{kind: "codeartifact", domains: awsDomains, label: "codeartifact", ending: "/v1/authorization-token", post: true},
	{kind: "docker-hub", domains: []string{"auth.docker.io"}, ending: "/token"},
	{kind: "github-oidc", ending: "/idtoken"},
	{kind: "azure-pipelines-oidc", ending: "/oidctoken"},
	{kind: "oauth2", ending: "/oauth2/token", post: true},
}

// Minting returns the kind of call, such as "ecr" or "entra", if r asks host
// for a new credential, or else "". It may read a small form on its way to AWS
// STS, and then replaces r.Body with one that yields the same.
func Minting(host string, r *http.Request) string {
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		return ""
	}
	if target := r.Header["X-Amz-Target"]; len(target) > 0 && strings.HasSuffix(target[0], "GetAuthorizationToken") {
		return "ecr"
	}
	if isSTS(host) && stsMints(r) {
		return "sts"
	}
	if r.Method == http.MethodGet && strings.Contains(host, ".s3express-") && r.URL.Query().Has("session") && under(host, awsDomains) {
		return "s3-express"
	}
	path := strings.TrimRight(r.URL.Path, "/")
	for i := range calls {
		if calls[i].matches(host, r.Method, path) {
			return calls[i].kind
		}
	}
	// GitHub's newer runners put the IDs of the job after the word.
	if strings.Contains(path, "/idtoken/") && under(host, githubDomains) {
		return "github-oidc"
	}
	return ""
}

func (c *call) matches(host, method, path string) bool {
	return len(path) >= len(c.ending) && strings.EqualFold(path[len(path)-len(c.ending):], c.ending) &&
		(c.label == "" || strings.Contains("."+strings.ReplaceAll(host, "-fips.", "."), "."+c.label+".")) &&
		(!c.post || method == http.MethodPost) &&
		(c.domains == nil || under(host, c.domains))
}

func under(host string, domains []string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool {
		front, ok := strings.CutSuffix(host, domain)
		return ok && (front == "" || strings.HasSuffix(front, "."))
	})
}
