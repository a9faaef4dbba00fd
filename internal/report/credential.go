package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// soonAfter is how closely a credential must follow a call to be put down to it by timing alone.
const soonAfter = 5 * time.Second

// A use is where the credentials from one kind of call turn up.
type use struct {
	call    string
	schemes []string
	// hosts holds parts of the names of the hosts that usually take them.
	hosts []string
}

// uses has the narrowest first: a registry's own token explains more than the login that fetched it.
var uses = []use{
	{"ecr", []string{"basic", "bearer"}, []string{".ecr.", "-ecr.", ".ecr-"}},
	{"acr", []string{"basic", "bearer"}, []string{".azurecr."}},
	{"docker-hub", []string{"bearer"}, []string{".docker."}},
	{"s3-express", []string{"sigv4"}, []string{".s3express-"}},
	{"codeartifact", []string{"basic", "bearer"}, []string{".codeartifact."}},
	{"sts", []string{"sigv4"}, []string{".amazonaws.", ".aws"}},
	{"aws-sso", []string{"sigv4"}, []string{".amazonaws.", ".aws"}},
	{"google", []string{"basic", "bearer"}, []string{".googleapis.com", ".pkg.dev", "gcr.io"}},
	{"entra", []string{"bearer"}, []string{".azure.", ".microsoft.", ".windows.net", "cloudapi."}},
	{"oauth2", []string{"bearer"}, nil},
	{"github-oidc", []string{"bearer"}, nil},
	{"azure-pipelines-oidc", []string{"bearer"}, nil},
}

// mints holds the latest minting call of each kind.
type mints map[string]Mint

func (m *mints) note(c *inspect.Credential) {
	if c.Minted == "" {
		return
	}
	if *m == nil {
		*m = mints{}
	}
	if _, known := (*m)[c.Minted]; known || len(*m) < tallyLimit {
		(*m)[c.Minted] = Mint{Call: c.Minted, Host: c.Host, Time: c.Time.UTC()}
	}
}

// source returns the call that probably issued a credential that is seen for the first time.
func (m mints) source(c *inspect.Credential) (recent Mint) {
	for _, u := range uses {
		mint, called := m[u.call]
		if !called || !slices.Contains(u.schemes, c.Scheme) {
			continue
		}
		if slices.ContainsFunc(u.hosts, func(part string) bool { return strings.Contains(c.Host, part) }) {
			return mint
		}
		if c.Time.Sub(mint.Time) < soonAfter && mint.Time.After(recent.Time) {
			recent = mint
		}
	}
	return recent
}

func (r *row) addCredential(c *inspect.Credential, earlier mints) {
	if r.shared {
		return
	}
	r.Intercepted = true
	if c.Minted != "" {
		tally(&r.Minted, c.Minted, 1)
		return
	}
	one := Credential{Scheme: c.Scheme, Fingerprint: c.Fingerprint, Count: 1}
	one.Note(c.Time)
	if added := r.fileCredential(one); added != nil {
		added.MintedBy = earlier.source(c)
	}
}

// fileCredential returns the credential's entry if it is a new one.
func (r *row) fileCredential(c Credential) (added *Credential) {
	at, found := slices.BinarySearchFunc(r.Credentials, c, func(a, b Credential) int {
		return cmp.Or(cmp.Compare(a.Scheme, b.Scheme), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	if found {
		r.Credentials[at].Count += c.Count
		r.Credentials[at].cover(c.Seen)
		return nil
	}
	r.Partial = insertBounded(&r.Credentials, at, c) || r.Partial
	if at == len(r.Credentials) {
		return nil
	}
	return &r.Credentials[at]
}
