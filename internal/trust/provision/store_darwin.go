package provision

import (
	"crypto/sha1"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

const (
	securityTool   = "/usr/bin/security"
	systemKeychain = "/Library/Keychains/System.keychain"
)

// keychains adds to the System keychain. It also finds a root that the user has added to another.
type keychains struct{ mode Mode }

// OpenStore returns this system's store.
func OpenStore(mode Mode) Store { return keychains{mode} }

func (keychains) List() []*x509.Certificate { return ours(trust.Keychain()) }

// Trusts needs both the certificate and the trust setting. A keychain also holds certificates that are not
// trusted, and a setting that has outlived its certificate vouches for the root, but for no chain that leaves it out.
func (k keychains) Trusts(root *x509.Certificate) bool {
	_, err := root.Verify(x509.VerifyOptions{})
	return err == nil && slices.ContainsFunc(k.List(), root.Equal)
}

func (k keychains) Add(a *ca.Authority) (string, error) {
	file, err := os.CreateTemp("", "tlsmedic-*.pem")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(a.RootPEM)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	return systemKeychain, k.mode.asRoot(nil, securityTool, "add-trusted-cert", "-d", "-r", "trustRoot", "-p", "ssl", "-k", systemKeychain, file.Name())
}

// Remove takes out the administrator's trust setting only if there is somebody to consent, since that
// opens a dialog even under sudo. Otherwise the root is a run's, whose key ends with it.
func (k keychains) Remove(roots []*x509.Certificate) error {
	inSystem := ours(trust.Keychain(systemKeychain))
	var err error
	for _, root := range roots {
		hash := fmt.Sprintf("%X", sha1.Sum(root.Raw))
		if slices.ContainsFunc(inSystem, root.Equal) {
			args := []string{securityTool, "delete-certificate"}
			if k.mode == Interactive {
				args = append(args, "-t")
			}
			err = errors.Join(err, k.mode.asRoot(nil, append(args, "-Z", hash, systemKeychain)...))
		} else if out, failure := exec.Command(securityTool, "delete-certificate", "-t", "-Z", hash).CombinedOutput(); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s failed: %s", securityTool, out))
		}
	}
	return err
}
