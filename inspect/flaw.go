package inspect

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ocsp"
)

// The least sizes of key, in bits, that OpenSSL's security level 2 and browsers both take.
const (
	leastRSA   = 2048
	leastECDSA = 256
)

const opensslClients = "curl, Python and other OpenSSL clients"

var (
	oidBasicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}
	oidNetscapeType     = asn1.ObjectIdentifier{2, 16, 840, 1, 113730, 1, 1}
)

// A rule looks at one certificate of a chain. The leaf has depth 0.
type rule func(c *x509.Certificate, depth int) Diagnosis

// firstFlaw applies each rule in turn to the whole chain.
func firstFlaw(chain []*x509.Certificate, rules ...rule) Diagnosis {
	for _, broken := range rules {
		for depth, c := range chain {
			if flaw := broken(c, depth); flaw.Reason != "" {
				return flaw
			}
		}
	}
	return Diagnosis{}
}

// flawOf returns what other clients hold against a chain that Go has verified, the gravest first.
func flawOf(verified, sent []*x509.Certificate, name string, now time.Time) Diagnosis {
	flaw := firstFlaw(verified, weakKey, weakSignature, wrongPurpose, wrongKeyUsage, broadWildcard(name), nonconforming)
	if flaw.Reason != "" {
		return flaw
	}
	return firstFlaw(sent, func(c *x509.Certificate, _ int) Diagnosis {
		if now.Before(c.NotAfter) {
			return Diagnosis{}
		}
		return Diagnosis{Reason: ReasonExpiredExtra, Observed: nameOf(c.Subject), RefusedBy: "OpenSSL before 1.1 and GnuTLS before 3.6.14"}
	})
}

// Unsafe reports whether a certificate's flaw makes common clients refuse it for the sake of security.
func (d Diagnosis) Unsafe() bool {
	return slices.Contains([]Reason{ReasonWeakKey, ReasonWeakSignature, ReasonKeyUsage, ReasonBroadWildcard, ReasonRevoked, ReasonBadStaple}, d.Reason)
}

func role(c *x509.Certificate, depth int) string {
	if depth == 0 {
		return "the server's certificate"
	}
	return "the CA certificate of " + nameOf(c.Subject)
}

func selfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawIssuer, c.RawSubject) }

func weakKey(c *x509.Certificate, depth int) Diagnosis {
	var algorithm string
	var bits, least int
	switch key := c.PublicKey.(type) {
	case *rsa.PublicKey:
		algorithm, bits, least = "RSA", key.N.BitLen(), leastRSA
	case *ecdsa.PublicKey:
		algorithm, bits, least = "ECDSA", key.Params().BitSize, leastECDSA
	}
	if bits >= least {
		return Diagnosis{}
	}
	return Diagnosis{Reason: ReasonWeakKey, Observed: fmt.Sprintf("%s has a weak %d-bit %s key", role(c, depth), bits, algorithm), RefusedBy: opensslClients}
}

// weakSignature spares a root, whose signature nobody checks.
func weakSignature(c *x509.Certificate, depth int) Diagnosis {
	var hash string
	switch c.SignatureAlgorithm {
	case x509.MD2WithRSA, x509.MD5WithRSA:
		hash = "MD5"
	case x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1:
		hash = "SHA-1"
	}
	if hash == "" || selfIssued(c) {
		return Diagnosis{}
	}
	return Diagnosis{Reason: ReasonWeakSignature, Observed: role(c, depth) + " has a weak " + hash + " signature", RefusedBy: "Go 1.18 and later, OpenSSL 3 and browsers"}
}

func wrongPurpose(c *x509.Certificate, depth int) Diagnosis {
	if len(c.ExtKeyUsage)+len(c.UnknownExtKeyUsage) == 0 || slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		return Diagnosis{}
	}
	flaw := Diagnosis{Reason: ReasonKeyUsage, Observed: role(c, depth) + " lacks serverAuth in its extended key usage"}
	if slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny) {
		flaw.RefusedBy = opensslClients
	}
	return flaw
}

// wrongKeyUsage is for the leaf alone: Go checks an issuer's key usage, and not the leaf's.
func wrongKeyUsage(c *x509.Certificate, depth int) Diagnosis {
	flaw := Diagnosis{Reason: ReasonKeyUsage, Observed: "the server's certificate lacks digitalSignature in its key usage", RefusedBy: opensslClients}
	switch {
	case depth > 0:
		return Diagnosis{}
	case !netscapeAllowsServer(c):
		flaw.Observed = "the server's certificate lacks server in its nsCertType"
	case c.KeyUsage == 0 || c.KeyUsage&x509.KeyUsageDigitalSignature != 0:
		return Diagnosis{}
	case c.KeyUsage&(x509.KeyUsageKeyEncipherment|x509.KeyUsageKeyAgreement) != 0:
		flaw.RefusedBy = "GnuTLS (git, wget and apt on Debian), Java and Chrome"
	}
	return flaw
}

func netscapeAllowsServer(c *x509.Certificate) bool {
	const serverBit = 1
	extension, ok := extensionOf(c, oidNetscapeType)
	if !ok {
		return true
	}
	var uses asn1.BitString
	_, err := asn1.Unmarshal(extension.Value, &uses)
	return err == nil && uses.At(serverBit) == 1
}

// broadWildcard finds a name such as "registry.corp" that only "*.corp" covers.
func broadWildcard(name string) rule {
	return func(c *x509.Certificate, depth int) Diagnosis {
		_, domain, _ := strings.Cut(name, ".")
		lists := func(wanted string) bool {
			return slices.ContainsFunc(c.DNSNames, func(listed string) bool { return strings.EqualFold(listed, wanted) })
		}
		if depth > 0 || strings.Contains(domain, ".") || lists(name) || !lists("*."+domain) {
			return Diagnosis{}
		}
		return Diagnosis{Reason: ReasonBroadWildcard, Observed: "the server's certificate has a wildcard right below a top-level domain", RefusedBy: opensslClients}
	}
}

// nonconforming holds the usual ways to fail OpenSSL's X509_V_FLAG_X509_STRICT.
func nonconforming(c *x509.Certificate, depth int) Diagnosis {
	var breach string
	switch constraints, _ := extensionOf(c, oidBasicConstraints); {
	case len(c.AuthorityKeyId) == 0 && !selfIssued(c):
		breach = " has no authority key identifier"
	case depth > 0 && !constraints.Critical:
		breach = " does not mark its basic constraints critical"
	case depth > 0 && c.KeyUsage == 0:
		breach = " has no key usage extension"
	default:
		return Diagnosis{}
	}
	return Diagnosis{Reason: ReasonNonconforming, Observed: role(c, depth) + breach, RefusedBy: "Python 3.13 and later"}
}

func extensionOf(c *x509.Certificate, id asn1.ObjectIdentifier) (pkix.Extension, bool) {
	i := slices.IndexFunc(c.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(id) })
	if i < 0 {
		return pkix.Extension{}, false
	}
	return c.Extensions[i], true
}

const staplingClients = "GnuTLS clients (wget, git and apt on Debian)"

// oidTLSFeature marks a certificate that must come with a staple (RFC 7633).
var oidTLSFeature = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 24}

// stapleFlaw returns what a client that reads the OCSP response in a handshake holds against a verified chain. Go ignores that response.
func stapleFlaw(staple []byte, verified []*x509.Certificate, now time.Time) Diagnosis {
	leaf, issuer := verified[0], verified[min(1, len(verified)-1)]
	flaw := Diagnosis{Reason: ReasonBadStaple, RefusedBy: staplingClients}
	if len(staple) == 0 {
		if _, required := extensionOf(leaf, oidTLSFeature); !required {
			return Diagnosis{}
		}
		flaw.Observed = "the server's certificate requires a stapled OCSP response, and came with none"
		return flaw
	}
	// The signature is left aside at first, since a response that says "revoked" is no reason to vouch, whoever made it.
	switch response, err := ocsp.ParseResponseForCert(staple, leaf, nil); {
	case err == nil && response.Status == ocsp.Revoked:
		flaw.Reason, flaw.Observed = ReasonRevoked, "the server's certificate was revoked on "+response.RevokedAt.UTC().Format(time.DateOnly)
	case err != nil || !signedFor(response, issuer):
		flaw.Observed = "the stapled OCSP response does not verify"
	case !response.NextUpdate.IsZero() && now.After(response.NextUpdate):
		flaw.Observed = "the stapled OCSP response is out of date"
	default:
		return Diagnosis{}
	}
	return flaw
}

// signedFor reports whether the issuer has signed a response, or the certificate of the responder that did.
func signedFor(response *ocsp.Response, issuer *x509.Certificate) bool {
	return response.CheckSignatureFrom(issuer) == nil || response.Certificate != nil && response.Certificate.CheckSignatureFrom(issuer) == nil
}
