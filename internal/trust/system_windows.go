package trust

import (
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/tlsmedic/tlsmedic/internal/trust/certstore"
)

// System returns the roots that the user and the machine trust, and Mozilla's.
// Windows fetches a public root only when it first needs it, so its own list
// alone would take roots away from clients that carry Mozilla's, as most do.
func System() Roots {
	roots := Roots(certstore.Read(certstore.User, certstore.Roots))
	for root := range bundle.Roots() {
		// A file of roots cannot say that one is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, root.Certificate)
		}
	}
	disallowed := certstore.Read(certstore.User, certstore.Disallowed)
	return slices.DeleteFunc(roots, Roots(disallowed).Contains)
}
