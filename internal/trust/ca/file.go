package ca

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

const fileVersion = 1

// stored is a whole authority, so that its parts can never be of different makes. Its strings are PEM.
type stored struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	Signer  string `json:"signer"`
	Key     string `json:"signer_key"`
	// RootCRL is DER, and may be absent.
	RootCRL []byte `json:"root_crl,omitempty"`
}

// load checks that the key, the signer and the root belong together.
func load(path string) (*Authority, error) {
	var file stored
	switch err := statefile.Load(path, fileVersion, &file); {
	case errors.Is(err, statefile.ErrNewer):
		return nil, fmt.Errorf("%w: upgrade this one, or give it another state folder", err)
	case err != nil:
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	signer, err := tls.X509KeyPair([]byte(file.Signer), []byte(file.Key))
	block, _ := pem.Decode([]byte(file.Root))
	if err != nil || block == nil {
		return nil, statefile.ErrDamaged
	}
	root, err := x509.ParseCertificate(block.Bytes)
	if err != nil || root.CheckSignatureFrom(root) != nil || signer.Leaf.CheckSignatureFrom(root) != nil {
		return nil, statefile.ErrDamaged
	}
	return &Authority{Signer: &signer, Root: root, RootPEM: certificatePEM(root.Raw), rootCRL: file.RootCRL, path: path}, nil
}

func (a *Authority) save() error {
	key, err := x509.MarshalPKCS8PrivateKey(a.Signer.PrivateKey)
	if err != nil {
		return err
	}
	return statefile.Save(a.path, stored{
		Version: fileVersion,
		Root:    string(a.RootPEM),
		Signer:  string(certificatePEM(a.Signer.Leaf.Raw)),
		Key:     string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		RootCRL: a.rootCRL,
	})
}
