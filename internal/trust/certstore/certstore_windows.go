package certstore

import (
	"bytes"
	"cmp"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Location says whose store is meant.
type Location uint32

// The locations.
const (
	Machine Location = windows.CERT_SYSTEM_STORE_LOCAL_MACHINE
	User    Location = windows.CERT_SYSTEM_STORE_CURRENT_USER
)

// The names of stores.
const (
	Roots         = "ROOT"
	Intermediates = "CA"
	Disallowed    = "Disallowed"
)

// Package windows has no calls for revocation lists.
var (
	crypt32               = windows.NewLazySystemDLL("crypt32.dll")
	addEncodedCertificate = crypt32.NewProc("CertAddEncodedCertificateToStore")
	addEncodedCRL         = crypt32.NewProc("CertAddEncodedCRLToStore")
	enumCRLs              = crypt32.NewProc("CertEnumCRLsInStore")
	duplicateCRL          = crypt32.NewProc("CertDuplicateCRLContext")
	deleteCRL             = crypt32.NewProc("CertDeleteCRLFromStore")
)

// crlContext is the start of a CRL_CONTEXT.
type crlContext struct {
	_       uint32
	encoded *byte
	length  uint32
}

// change calls use with the location's own part of a store, without what policies or the machine add to it.
func change(location Location, name string, use func(store windows.Handle) error) error {
	return with(windows.CERT_STORE_PROV_SYSTEM_REGISTRY, uint32(location), name, use)
}

func with(provider uintptr, flags uint32, name string, use func(store windows.Handle) error) error {
	store, err := windows.CertOpenStore(provider, 0, 0, flags, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(name))))
	if err != nil {
		return err
	}
	defer windows.CertCloseStore(store, 0) //nolint:errcheck // changes are written as they are made
	return use(store)
}

// certificates yields each certificate of a store. A context is freed when the next is asked for.
func certificates(store windows.Handle) func(yield func(*windows.CertContext, []byte) bool) {
	return func(yield func(*windows.CertContext, []byte) bool) {
		cert, err := windows.CertEnumCertificatesInStore(store, nil)
		for ; err == nil; cert, err = windows.CertEnumCertificatesInStore(store, cert) {
			if !yield(cert, unsafe.Slice(cert.EncodedCert, cert.Length)) {
				_ = windows.CertFreeCertificateContext(cert)
				return
			}
		}
	}
}

// Read returns the certificates of a store in DER, or none if it cannot be read.
func Read(location Location, name string) (all [][]byte) {
	_ = with(windows.CERT_STORE_PROV_SYSTEM, uint32(location)|windows.CERT_STORE_READONLY_FLAG, name, func(store windows.Handle) error {
		for _, der := range certificates(store) {
			all = append(all, bytes.Clone(der))
		}
		return nil
	})
	return all
}

// AddCertificate adds a certificate, unless the store has it.
func AddCertificate(location Location, name string, der []byte) error {
	return add(addEncodedCertificate, location, name, der)
}

// AddCRL adds a revocation list, unless the store has one of that issuer.
func AddCRL(location Location, name string, der []byte) error {
	return add(addEncodedCRL, location, name, der)
}

func add(call *windows.LazyProc, location Location, name string, der []byte) error {
	return change(location, name, func(store windows.Handle) error {
		added, _, err := call.Call(uintptr(store), windows.X509_ASN_ENCODING, uintptr(unsafe.Pointer(&der[0])), uintptr(len(der)), windows.CERT_STORE_ADD_USE_EXISTING, 0)
		if added == 0 {
			return err
		}
		return nil
	})
}

// DeleteCertificates deletes the certificates whose DER matches.
func DeleteCertificates(location Location, name string, matches func(der []byte) bool) error {
	return change(location, name, func(store windows.Handle) (failure error) {
		var found []*windows.CertContext
		for cert, der := range certificates(store) {
			if matches(der) {
				found = append(found, windows.CertDuplicateCertificateContext(cert))
			}
		}
		for _, cert := range found {
			failure = cmp.Or(failure, windows.CertDeleteCertificateFromStore(cert)) // This frees it.
		}
		return failure
	})
}

// DeleteCRLs deletes the revocation lists whose DER matches.
func DeleteCRLs(location Location, name string, matches func(der []byte) bool) error {
	return change(location, name, func(store windows.Handle) (failure error) {
		var found []uintptr
		for address, _, _ := enumCRLs.Call(uintptr(store), 0); address != 0; address, _, _ = enumCRLs.Call(uintptr(store), address) {
			list := *(**crlContext)(unsafe.Pointer(&address)) // The memory is Windows', not Go's.
			if matches(unsafe.Slice(list.encoded, list.length)) {
				duplicate, _, _ := duplicateCRL.Call(address)
				found = append(found, duplicate)
			}
		}
		for _, list := range found {
			if deleted, _, err := deleteCRL.Call(list); deleted == 0 {
				failure = err
			}
		}
		return failure
	})
}
