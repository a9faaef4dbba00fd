package inspect

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func chainOf(certificates ...tls.Certificate) (chain []*x509.Certificate) {
	for _, c := range certificates {
		chain = append(chain, c.Leaf)
	}
	return chain
}

func TestJudge(t *testing.T) {
	const name = "a.test"
	now, root := time.Now(), lab.NewAuthority("Root")
	middle, stranger := root.Below("Middle"), lab.NewAuthority("Stranger")
	expire := func(c *x509.Certificate) { c.NotBefore, c.NotAfter = now.AddDate(0, -1, 0), now.Add(-time.Hour) }
	publish := func(c *x509.Certificate) { c.IssuingCertificateURL = []string{"http://ca.test/middle.crt"} }
	lapsed := &lab.Authority{Signer: root.IssueWith(func(c *x509.Certificate) {
		expire(c)
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage, c.DNSNames = true, true, x509.KeyUsageCertSign, nil
	}, "Lapsed")}

	for title, c := range map[string]struct {
		chain      []*x509.Certificate
		wrongName  bool
		chainFault Kind
	}{
		"right":                      {chainOf(root.Issue(name)), false, ""},
		"through an intermediate":    {chainOf(middle.Issue("*.test"), middle.Signer), false, ""},
		"with an expired extra":      {chainOf(root.Issue(name), lapsed.Signer), false, ""},
		"wrong name":                 {chainOf(root.Issue("b.test")), true, ""},
		"wrong name and issuer":      {chainOf(stranger.Issue("b.test")), true, UntrustedCertificate},
		"unknown issuer":             {chainOf(stranger.Issue(name)), false, UntrustedCertificate},
		"stranger with old extra":    {chainOf(stranger.Issue(name), lapsed.Signer), false, UntrustedCertificate},
		"lone leaf":                  {chainOf(middle.IssueWith(publish, name)), false, IncompleteChain},
		"lone leaf of an inspector":  {chainOf(lab.NewAuthority("Zscaler Root CA").IssueWith(publish, name)), false, UntrustedCertificate},
		"expired":                    {chainOf(root.IssueWith(expire, name)), false, ExpiredCertificate},
		"not yet valid":              {chainOf(root.IssueWith(func(c *x509.Certificate) { c.NotBefore = now.Add(time.Hour) }, name)), false, ExpiredCertificate},
		"expired intermediate":       {chainOf(lapsed.Issue(name), lapsed.Signer), false, ExpiredCertificate},
		"not meant for a TLS server": {chainOf(root.IssueWith(func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[1:] }, name)), false, UntrustedCertificate},
	} {
		if got := Judge(c.chain, name, root.Pool(), now); got.WrongName != c.wrongName || got.ChainFault != c.chainFault {
			t.Errorf("%s: %+v", title, got)
		}
	}
}

func TestJudgeSaysWhoseCertificateItIs(t *testing.T) {
	issuer := lab.NewAuthority("Netskope\x1b[2J CA")
	got := Judge(chainOf(issuer.Issue(lab.KeyVaultNames()...)), "acct.blob.core.windows.net", issuer.Pool(), time.Now())
	c := got.Certificate
	if got.Fault() != WrongCertificate || got.Service != "azure-key-vault" || c.NameCount != 102 ||
		!slices.Equal(c.Names, lab.KeyVaultNames()[:namesKept]) || c.Issuer != "Netskope?[2J CA" || c.Inspector != "Netskope" {
		t.Errorf("%+v", got)
	}
}
