package inspect

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// reissue returns a certificate with another key, or after an edit that the lab's authorities would undo.
func reissue(t *testing.T, issuer *lab.Authority, like tls.Certificate, key crypto.Signer, edit func(*x509.Certificate)) tls.Certificate {
	template := *like.Leaf
	template.SignatureAlgorithm = x509.UnknownSignatureAlgorithm
	edit(&template)
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.Signer.Leaf, key.Public(), issuer.Signer.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func TestNoVouchingForWhatCommonClientsRefuse(t *testing.T) {
	const name = "a.corp"
	root := lab.NewAuthority("Root")
	middle := root.Below("Middle")
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	same := func(*x509.Certificate) {}
	leaf := func(edit func(*x509.Certificate)) []*x509.Certificate { return chainOf(root.IssueWith(edit, name)) }
	below := func(key crypto.Signer, edit func(*x509.Certificate)) []*x509.Certificate {
		issuer := &lab.Authority{Signer: reissue(t, root, middle.Signer, key, edit)}
		return chainOf(issuer.Issue(name), issuer.Signer)
	}
	adding := func(e pkix.Extension) func(*x509.Certificate) {
		return func(c *x509.Certificate) { c.ExtraExtensions = []pkix.Extension{e} }
	}
	expired := root.IssueWith(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }, "Old Root")
	for title, c := range map[string]struct {
		chain  []*x509.Certificate
		want   Reason
		fault  Kind
		usable bool
	}{
		"sound":                  {leaf(same), "", "", true},
		"no key usage at all":    {leaf(func(c *x509.Certificate) { c.KeyUsage, c.ExtKeyUsage = 0, nil }), "", "", true},
		"weak leaf":              {chainOf(reissue(t, root, root.Issue(name), weak, same)), ReasonWeakKey, "", false},
		"weak intermediate":      {below(weak, same), ReasonWeakKey, "", false},
		"SHA-1":                  {leaf(func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 }), ReasonWeakSignature, UntrustedCertificate, false},
		"not for signing":        {leaf(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyEncipherment }), ReasonKeyUsage, "", false},
		"for any purpose":        {leaf(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageAny} }), ReasonKeyUsage, "", false},
		"for clients":            {leaf(func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[1:] }), ReasonKeyUsage, UntrustedCertificate, false},
		"for Netscape's clients": {leaf(adding(pkix.Extension{Id: oidNetscapeType, Value: []byte{3, 2, 7, 0x80}})), ReasonKeyUsage, "", false},
		"for Netscape's servers": {leaf(adding(pkix.Extension{Id: oidNetscapeType, Value: []byte{3, 2, 6, 0x40}})), "", "", true},
		"broad wildcard":         {chainOf(root.Issue("*.corp")), ReasonBroadWildcard, "", false},
		"lax intermediate": {
			below(middle.Signer.PrivateKey.(crypto.Signer), adding(pkix.Extension{Id: oidBasicConstraints, Value: []byte{0x30, 3, 1, 1, 0xff}})),
			ReasonNonconforming, "", true,
		},
		"expired extra": {chainOf(root.Issue(name), expired), ReasonExpiredExtra, "", true},
	} {
		seen := Sighting{Verdict: Judge(c.chain, name, root.Pool(), time.Now())}
		if seen.Diagnosis.Reason != c.want || seen.Fault() != c.fault || seen.Usable() != c.usable {
			t.Errorf("%s: %+v, fault %q, usable %v", title, seen.Diagnosis, seen.Fault(), seen.Usable())
		}
	}
	lasting := leaf(func(c *x509.Certificate) { c.NotAfter = time.Now().AddDate(9, 0, 0) })
	if got := Judge(lasting, name, root.Pool(), time.Now().AddDate(8, 0, 0)); got.Diagnosis.Reason != ReasonExpiredRoot {
		t.Errorf("after the root's end: %+v", got)
	}
	if got := Judge(leaf(same), name, x509.NewCertPool(), time.Now()); got.Diagnosis.Reason != ReasonNoRoots {
		t.Errorf("with no roots: %+v", got)
	}
}
