package inspect

import (
	"bytes"
	"crypto/x509"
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
	leaf := chain[0]
	verdict := Verdict{
		WrongName:   leaf.VerifyHostname(name) != nil,
		Service:     string(cloud.OfNames(leaf.DNSNames)),
		Certificate: describe(chain),
	}
	err := verify(chain, roots, now)
	if err == nil {
		return verdict
	}
	if lapsed := outOfDate(chain, roots, now); lapsed != nil {
		verdict.ChainFault = ExpiredCertificate
		verdict.Certificate.NotBefore, verdict.Certificate.NotAfter = lapsed.NotBefore.UTC(), lapsed.NotAfter.UTC()
		return verdict
	}
	verdict.ChainFault = UntrustedCertificate
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
		verdict.Detail = sanitize.Error(err)
	} else if c := verdict.Certificate; c.IssuerHost != "" && !c.SelfSigned && c.Inspector == "" {
		verdict.ChainFault = IncompleteChain
	}
	return verdict
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, at time.Time) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, CurrentTime: at})
	return err
}

// outOfDate returns the certificate whose dates spoil the chain. Servers send
// expired extras too, so an intermediate counts only if the chain held while it was valid.
func outOfDate(chain []*x509.Certificate, roots *x509.CertPool, now time.Time) *x509.Certificate {
	for i, certificate := range chain {
		if now.Before(certificate.NotBefore) && (i == 0 || verify(chain, roots, certificate.NotBefore) == nil) ||
			now.After(certificate.NotAfter) && (i == 0 || verify(chain, roots, certificate.NotAfter) == nil) {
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
		Issuer:     issuerOf(chain[len(chain)-1]),
		SelfSigned: bytes.Equal(leaf.RawIssuer, leaf.RawSubject),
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

// issuerOf adds the organisation where the common name does not show it, as in "R11 (Let's Encrypt)".
func issuerOf(certificate *x509.Certificate) string {
	name, organisation := certificate.Issuer.CommonName, strings.Join(certificate.Issuer.Organization, ", ")
	firstWord, _, _ := strings.Cut(organisation, " ")
	switch {
	case name == "" && organisation == "":
		name = certificate.Issuer.String()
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
