package provision

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/windows"

	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/certstore"
)

// certStores are the machine's and the user's. Only an administrator can change
// the machine's, and a change to the user's roots opens a dialog.
type certStores struct{ mode Mode }

// OpenStore returns this system's store.
func OpenStore(mode Mode) Store { return certStores{mode} }

func (certStores) List() []*x509.Certificate {
	return ours(trust.Roots(slices.Concat(certstore.Read(certstore.Machine, certstore.Roots), certstore.Read(certstore.User, certstore.Roots))).Unique())
}

func (s certStores) Trusts(root *x509.Certificate) bool {
	return slices.ContainsFunc(s.List(), root.Equal)
}

func (s certStores) Add(a *ca.Authority) (string, error) {
	err := add(certstore.Machine, a)
	switch {
	case !denied(err):
		return "the machine's Trusted Root Certification Authorities", err
	case s.mode == Unattended:
		return "", errors.New(`only an administrator can add a root with no dialog; run as one, or run "tlsmedic trust --intercept HOSTS" once as this user`)
	}
	return "your Trusted Root Certification Authorities", add(certstore.User, a)
}

// denied knows both codes that CryptoAPI has for it.
func denied(err error) bool {
	return errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.Errno(windows.E_ACCESSDENIED))
}

// add puts the revocation lists where Windows looks before it fetches one. So they are
// there whichever port the proxy has, and the certificates need name no address.
func add(location certstore.Location, a *ca.Authority) error {
	lists, err := a.CRLs()
	if err != nil {
		return err
	}
	if err := certstore.AddCertificate(location, certstore.Roots, a.Root.Raw); err != nil {
		return err
	}
	for _, list := range lists {
		if err := certstore.AddCRL(location, certstore.Intermediates, list); err != nil {
			return errors.Join(fmt.Errorf("adding a revocation list: %w", err), remove(location, []*x509.Certificate{a.Root}))
		}
	}
	return nil
}

func (s certStores) Remove(roots []*x509.Certificate) error {
	// The user's store shows the machine's roots too, so those go first.
	err := remove(certstore.Machine, roots)
	if denied(err) {
		return errors.New("it is in the machine's store, which only an administrator can change")
	}
	if err != nil || s.mode == Unattended {
		return err
	}
	return remove(certstore.User, roots)
}

func remove(location certstore.Location, roots []*x509.Certificate) error {
	listed := func(der []byte) bool {
		root := ca.Recognize(der)
		return root != nil && slices.ContainsFunc(roots, root.Equal)
	}
	if !slices.ContainsFunc(certstore.Read(location, certstore.Roots), listed) {
		return nil
	}
	if err := certstore.DeleteCertificates(location, certstore.Roots, listed); err != nil {
		return err
	}
	return certstore.DeleteCRLs(location, certstore.Intermediates, func(der []byte) bool {
		list, err := x509.ParseRevocationList(der)
		return err == nil && slices.ContainsFunc(roots, func(root *x509.Certificate) bool { return ca.ID(root.Subject) == ca.ID(list.Issuer) })
	})
}
