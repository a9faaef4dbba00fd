package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// CRLs returns a revocation list in DER for each link of a's chains, since
// Schannel refuses a chain whose revocation it cannot check. They revoke nothing.
func (a *Authority) CRLs() ([][]byte, error) {
	if a.rootCRL == nil {
		return nil, errors.New("the CA has no revocation list")
	}
	signerCRL, err := emptyCRL(a.Signer)
	return [][]byte{a.rootCRL, signerCRL}, err
}

// emptyCRL lasts as long as its issuer.
func emptyCRL(issuer *tls.Certificate) ([]byte, error) {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: issuer.Leaf.NotBefore, NextUpdate: issuer.Leaf.NotAfter}
	der, err := x509.CreateRevocationList(rand.Reader, list, issuer.Leaf, issuer.PrivateKey.(crypto.Signer))
	if err != nil {
		return nil, fmt.Errorf("signing a revocation list: %w", err)
	}
	return der, nil
}
