package trust

import (
	"bytes"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

// System returns the roots that the user and the machine trust. Windows fetches
// a public root when it first needs it, so a new machine lists only some.
func System() Roots {
	disallowed := store("Disallowed")
	return slices.DeleteFunc(store("ROOT"), func(der []byte) bool {
		return slices.ContainsFunc(disallowed, func(other []byte) bool { return bytes.Equal(der, other) })
	})
}

func store(name string) Roots {
	handle, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr(name))
	if err != nil {
		return nil
	}
	defer windows.CertCloseStore(handle, 0) //nolint:errcheck // it was only read
	var roots Roots
	var cert *windows.CertContext
	for {
		// Each call frees the context that it is given.
		if cert, err = windows.CertEnumCertificatesInStore(handle, cert); err != nil {
			return roots
		}
		roots = append(roots, bytes.Clone(unsafe.Slice(cert.EncodedCert, cert.Length)))
	}
}
