package inspect

import (
	"crypto/x509"
	"encoding/asn1"
	"time"

	"golang.org/x/crypto/ocsp"
)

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
