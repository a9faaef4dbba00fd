package ca

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// RootFile is the name, in the state folder, of the root that clients trust.
const RootFile = "ca.pem"

const (
	// keyFile holds the whole authority, so that its parts can never be of different makes. RootFile is a copy.
	keyFile     = "ca-key.json"
	fileVersion = 1
	// renewal is how near its end an authority is replaced at start-up, so that it seldom expires under a running daemon.
	renewal = 30 * 24 * time.Hour
)

// stored is the content of keyFile. Its strings are PEM.
type stored struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	Signer  string `json:"signer"`
	Key     string `json:"signer_key"`
}

// Open returns the authority stored in dir, and sees to it that [RootFile]
// holds its root. If none there will do, it stores a new one, and made says why.
// Processes that open one folder with one scope all get the same authority.
func Open(dir string, scope Scope, now time.Time) (a *Authority, made string, err error) {
	if scope, err = scope.canonical(); err != nil {
		return nil, "", err
	}
	// With nothing to write no lock is needed, and so the folder may be read-only.
	if a, _, _ := load(dir, scope, now); a != nil && a.published(dir) {
		return a, "", nil
	}
	unlock, err := statefile.Lock(dir)
	if err != nil {
		return nil, "", err
	}
	defer unlock()

	if a, made, err = load(dir, scope, now); err != nil {
		return nil, "", err
	}
	if a == nil {
		if a, err = create(dir, scope, now); err != nil {
			return nil, "", err
		}
	}
	if !a.published(dir) {
		if err := statefile.Write(filepath.Join(dir, RootFile), a.RootPEM, 0o644); err != nil {
			return nil, "", err
		}
	}
	return a, made, nil
}

// load returns the stored authority, or else why a new one should take its
// place, or else an error, which means that the file must be left alone.
func load(dir string, scope Scope, now time.Time) (a *Authority, unfit string, err error) {
	var file stored
	if err = statefile.Load(filepath.Join(dir, keyFile), fileVersion, &file); err == nil {
		a, err = file.authority()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "there was none yet", nil
	case errors.Is(err, statefile.ErrDamaged):
		return nil, "the stored one was damaged", nil
	case errors.Is(err, statefile.ErrNewer):
		return nil, "", fmt.Errorf("%w: upgrade this one, or give it another state folder", err)
	case err != nil:
		return nil, "", fmt.Errorf("reading the CA: %w", err)
	}
	if unfit = objection(a.Signer.Leaf, scope, now); unfit != "" {
		return nil, unfit, nil
	}
	return a, "", nil
}

// objection says why signer will not do, or returns "".
func objection(signer *x509.Certificate, scope Scope, now time.Time) string {
	switch {
	case !scope.describes(signer):
		return "the stored one was for another host list"
	case now.After(signer.NotAfter):
		return "the stored one expired on " + signer.NotAfter.Format(time.DateOnly)
	case now.Add(renewal).After(signer.NotAfter):
		return "the stored one expires on " + signer.NotAfter.Format(time.DateOnly)
	case now.Before(signer.NotBefore):
		return "the stored one is not valid until " + signer.NotBefore.Format(time.DateOnly)
	}
	return ""
}

// authority checks that the key, the signer and the root belong together.
func (s stored) authority() (*Authority, error) {
	signer, err := tls.X509KeyPair([]byte(s.Signer), []byte(s.Key))
	block, _ := pem.Decode([]byte(s.Root))
	if err != nil || block == nil {
		return nil, statefile.ErrDamaged
	}
	root, err := x509.ParseCertificate(block.Bytes)
	if err != nil || root.CheckSignatureFrom(root) != nil {
		return nil, statefile.ErrDamaged
	}
	signer.Leaf, err = x509.ParseCertificate(signer.Certificate[0])
	if err != nil || signer.Leaf.CheckSignatureFrom(root) != nil {
		return nil, statefile.ErrDamaged
	}
	return &Authority{Signer: &signer, RootPEM: certificatePEM(root.Raw)}, nil
}

func create(dir string, scope Scope, now time.Time) (*Authority, error) {
	a, err := New(scope, now)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(a.Signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	return a, statefile.Save(filepath.Join(dir, keyFile), stored{
		Version: fileVersion,
		Root:    string(a.RootPEM),
		Signer:  string(certificatePEM(a.Signer.Leaf.Raw)),
		Key:     string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
}

func (a *Authority) published(dir string) bool {
	root, err := os.ReadFile(filepath.Join(dir, RootFile))
	return err == nil && bytes.Equal(root, a.RootPEM)
}
