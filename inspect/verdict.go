package inspect

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// namesKept is enough to recognise a certificate by, and far from the hundred that some carry.
const namesKept = 4

// A Verdict judges a certificate's name and its chain apart, since a client
// with roots of its own may trust a chain that this machine does not.
type Verdict struct {
	// WrongName says that the certificate does not cover the name.
	WrongName bool
	// ChainFault is empty, [ExpiredCertificate], [IncompleteChain] or [UntrustedCertificate].
	ChainFault Kind
	// Detail says why a chain from a known issuer was refused.
	Detail string
	// Diagnosis explains a ChainFault or, with none, holds a flaw for which other clients than Go's refuse the chain.
	Diagnosis Diagnosis
	// Service is the cloud service that the certificate belongs to, if it is a known one.
	Service string
	// Certificate describes the leaf. Where an intermediate has expired, the dates are that one's.
	Certificate Certificate
}

// Fault returns the kind of finding that the verdict calls for, or "" if the certificate verifies in full.
func (v Verdict) Fault() Kind {
	if v.WrongName {
		return WrongCertificate
	}
	return v.ChainFault
}

// Judge verifies chain, leaf first and not empty, for name at the time now. Nil roots mean the system's.
func Judge(chain []*x509.Certificate, name string, roots *x509.CertPool, now time.Time) Verdict {
	verdict, _ := judge(chain, name, roots, now)
	return verdict
}

// judge also returns a path from the leaf to a root, if there is one.
func judge(chain []*x509.Certificate, name string, roots *x509.CertPool, now time.Time) (Verdict, []*x509.Certificate) {
	leaf := chain[0]
	verdict := Verdict{
		WrongName:   leaf.VerifyHostname(name) != nil,
		Service:     string(cloud.OfNames(leaf.DNSNames)),
		Certificate: describe(chain),
	}
	verified, err := verify(chain, roots, now)
	if err == nil {
		// A client may build any of these chains, and needs only one that it likes.
		for _, path := range verified {
			verdict.Diagnosis = flawOf(path, chain, name, now)
			if !verdict.Diagnosis.Unsafe() {
				break
			}
		}
		return verdict, verified[0]
	}
	if lapsed := outOfDate(chain, roots, now); lapsed != nil {
		verdict.ChainFault = ExpiredCertificate
		verdict.Certificate.NotBefore, verdict.Certificate.NotAfter = lapsed.NotBefore.UTC(), lapsed.NotAfter.UTC()
		return verdict, nil
	}
	verdict.ChainFault = UntrustedCertificate
	verdict.Diagnosis = firstFlaw(chain, weakSignature, wrongPurpose)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	switch c := verdict.Certificate; {
	case empty(roots):
		verdict.Diagnosis = Diagnosis{Reason: ReasonNoRoots}
	case verdict.Diagnosis.Reason != "":
	case invalid.Reason == x509.Expired && selfIssued(invalid.Cert) && now.After(invalid.Cert.NotAfter):
		verdict.Diagnosis = Diagnosis{Reason: ReasonExpiredRoot, Observed: nameOf(invalid.Cert.Subject) + ", on " + invalid.Cert.NotAfter.UTC().Format(time.DateOnly)}
	case !unknown:
		verdict.Detail = sanitize.Error(err)
	case c.IssuerHost != "" && !c.SelfSigned && c.Inspector == "":
		verdict.ChainFault = IncompleteChain
	}
	return verdict, nil
}

// empty is false for the system's roots on Windows and macOS, which cannot be listed.
func empty(roots *x509.CertPool) bool {
	if roots == nil {
		roots, _ = x509.SystemCertPool() // Nil if they cannot be read.
	}
	return roots == nil || roots.Equal(x509.NewCertPool())
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, at time.Time) ([][]*x509.Certificate, error) {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	return chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, CurrentTime: at})
}

// outOfDate returns the certificate whose dates spoil the chain. Servers send
// expired extras too, so an intermediate counts only if the chain held while it was valid.
func outOfDate(chain []*x509.Certificate, roots *x509.CertPool, now time.Time) *x509.Certificate {
	heldAt := func(at time.Time) bool {
		_, err := verify(chain, roots, at)
		return err == nil
	}
	for i, certificate := range chain {
		if now.Before(certificate.NotBefore) && (i == 0 || heldAt(certificate.NotBefore)) ||
			now.After(certificate.NotAfter) && (i == 0 || heldAt(certificate.NotAfter)) {
			return certificate
		}
	}
	return nil
}

func describe(chain []*x509.Certificate) Certificate {
	leaf := chain[0]
	names := namesOf(leaf)
	described := Certificate{
		NameCount:  len(names),
		Issuer:     nameOf(chain[len(chain)-1].Issuer),
		SelfSigned: selfIssued(leaf),
		Inspector:  inspectorOf(chain),
		NotBefore:  leaf.NotBefore.UTC(),
		NotAfter:   leaf.NotAfter.UTC(),
	}
	for _, name := range names[:min(len(names), namesKept)] {
		described.Names = append(described.Names, sanitize.Text(name))
	}
	if len(chain) == 1 {
		described.IssuerHost = publisher(leaf)
	}
	return described
}

func namesOf(leaf *x509.Certificate) []string {
	names := append([]string(nil), leaf.DNSNames...)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 && leaf.Subject.CommonName != "" {
		names = append(names, leaf.Subject.CommonName)
	}
	return names
}

// nameOf adds the organisation where the common name does not show it, as in "R11 (Let's Encrypt)".
func nameOf(owner pkix.Name) string {
	name, organisation := owner.CommonName, strings.Join(owner.Organization, ", ")
	firstWord, _, _ := strings.Cut(organisation, " ")
	switch {
	case name == "" && organisation == "":
		name = owner.String()
	case name == "":
		name = organisation
	case !strings.Contains(name, strings.TrimSuffix(firstWord, ",")):
		name += " (" + organisation + ")"
	}
	return sanitize.Text(name)
}

// publisher returns the host of the leaf's "CA Issuers" address (RFC 5280, section 4.2.2.1).
func publisher(leaf *x509.Certificate) string {
	for _, address := range leaf.IssuingCertificateURL {
		if parsed, err := url.Parse(address); err == nil && parsed.Hostname() != "" {
			return sanitize.Text(parsed.Hostname())
		}
	}
	return ""
}

// inspectors pairs a lower-case mark in an issuer's name with the product that decrypts TLS under it.
var inspectors = []struct{ mark, product string }{
	{"zscaler", "Zscaler"},
	{"netskope", "Netskope"},
	{"goskope", "Netskope"},
	{"palo alto", "Palo Alto Networks"},
	{"fortinet", "Fortinet FortiGate"},
	{"fortigate", "Fortinet FortiGate"},
	{"cisco umbrella", "Cisco Umbrella"},
	{"cisco secure access", "Cisco Secure Access"},
	{"blue coat", "Symantec Blue Coat"},
	{"bluecoat", "Symantec Blue Coat"},
	{"forcepoint", "Forcepoint"},
	{"websense", "Forcepoint"},
	{"check point", "Check Point"},
	{"sophos", "Sophos"},
	{"sonicwall", "SonicWall"},
	{"watchguard", "WatchGuard"},
	{"barracuda", "Barracuda"},
	{"mcafee web gateway", "Skyhigh Secure Web Gateway"},
	{"skyhigh", "Skyhigh Secure Web Gateway"},
	{"cato networks", "Cato Networks"},
	{"iboss", "iboss"},
	{"menlo security", "Menlo Security"},
	{"cloudflare for teams", "Cloudflare Gateway"},
	{"cloudflare managed g", "Cloudflare Gateway"},
	{"kaspersky", "Kaspersky"},
	{"eset ssl filter", "ESET"},
	{"avast", "Avast"},
	{"bitdefender", "Bitdefender"},
	{"mitmproxy", "mitmproxy"},
	{"fiddler", "Fiddler"},
	{"charles proxy", "Charles"},
	{"portswigger", "Burp Suite"},
}

func inspectorOf(chain []*x509.Certificate) string {
	for _, certificate := range chain {
		issuer := strings.ToLower(certificate.Issuer.String())
		for _, inspector := range inspectors {
			if strings.Contains(issuer, inspector.mark) {
				return inspector.product
			}
		}
	}
	return ""
}
