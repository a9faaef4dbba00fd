// Package ca makes the certificate authority that signs for intercepted hosts.
//
// Clients trust a root whose key is thrown away as soon as it has signed one
// intermediate. The intermediate signs the leaves and carries the name
// constraints, because Java ignores constraints on a root.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"time"
)

const (
	// lifetime limits what a stolen key is worth, and asks a user to trust a new root about once a year.
	lifetime = 395 * 24 * time.Hour
	// skew backdates the authority, for a client in a container or VM whose clock is behind.
	skew = 7 * 24 * time.Hour
)

// An Authority signs for the hosts of one [Scope].
type Authority struct {
	// Signer is the intermediate and its key, with Leaf set.
	Signer *tls.Certificate
	// Root is what clients must trust, and RootPEM the same as text.
	Root    *x509.Certificate
	RootPEM []byte

	// rootCRL is signed while the root still has its key. The first release made none.
	rootCRL []byte
	// path is the file of a stored authority.
	path string
}

// New makes an authority whose key exists only in this process's memory.
func New(scope Scope, now time.Time) (*Authority, error) {
	return generate(scope, now, []string{fmt.Sprintf(processUnit, os.Getpid())})
}

// generate puts units into the root's name.
func generate(scope Scope, now time.Time, units []string) (*Authority, error) {
	scope, err := scope.canonical()
	if err != nil {
		return nil, err
	}
	// A name of its own keeps this root apart from an earlier one in the same trust store.
	id := rand.Text()[:8]

	rootTemplate := template("tlsmedic root "+id, now)
	rootTemplate.Subject.OrganizationalUnit = units
	rootTemplate.MaxPathLen = 1
	root, err := issue(rootTemplate, nil)
	if err != nil {
		return nil, err
	}
	rootCRL, err := emptyCRL(root)
	if err != nil {
		return nil, err
	}

	signerTemplate := template("tlsmedic signer "+id, now)
	signerTemplate.MaxPathLenZero = true
	signerTemplate.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	scope.constrain(signerTemplate)
	signer, err := issue(signerTemplate, root)
	if err != nil {
		return nil, err
	}
	return &Authority{Signer: signer, Root: root.Leaf, RootPEM: certificatePEM(root.Leaf.Raw), rootCRL: rootCRL}, nil
}

// template leaves the serial number and the key identifiers to crypto/x509,
// which also marks the extensions critical, as Python's strict checks want.
func template(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{organization}, CommonName: name},
		NotBefore:             now.Add(-skew),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
}

// issue certifies a new key. With no issuer, the key signs for itself.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate: %w", err)
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("reading back a certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}, nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
