package provision

import (
	"crypto/x509"

	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// This file puts tlsmedic's roots into the operating system's trust
// store, and takes them out. It never touches another root.

// A Store is where a system keeps the roots that it trusts.
type Store interface {
	// List returns the roots of tlsmedic's that it has.
	List() []*x509.Certificate
	// Trusts reports whether programs that ask the system accept root.
	Trusts(root *x509.Certificate) bool
	// Add makes the system trust a, and says where its root went.
	Add(a *ca.Authority) (where string, err error)
	// Remove takes out roots that List returned.
	Remove(roots []*x509.Certificate) error
}

// A Mode says whether a change may ask the user for a password or for consent.
type Mode bool

// The modes.
const (
	Unattended  Mode = false
	Interactive Mode = true
)

// ours picks tlsmedic's own from roots.
func ours(roots trust.Roots) []*x509.Certificate {
	var found []*x509.Certificate
	for _, der := range roots {
		if root := ca.Recognize(der); root != nil {
			found = append(found, root)
		}
	}
	return found
}
