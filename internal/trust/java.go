package trust

import (
	"crypto/sha1"
	"crypto/x509"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

const (
	jksMagic        = "\xfe\xed\xfe\xed"
	jksVersion      = 2
	jksTrustedEntry = 2
	// jksPassword keys the checksum, which Java checks only when it is given a password. This is the customary one.
	jksPassword = "changeit"
	jksSalt     = "Mighty Aphrodite"
)

// JKS returns the roots as a Java key store, the one format that every Java reads with no password.
func (r Roots) JKS() []byte {
	var entries Roots
	for _, der := range r.unique() {
		// One certificate that Java cannot parse would spoil the whole store.
		if _, err := x509.ParseCertificate(der); err == nil {
			entries = append(entries, der)
		}
	}
	var store cryptobyte.Builder
	addText := func(s string) {
		store.AddUint16(uint16(len(s)))
		store.AddBytes([]byte(s))
	}
	store.AddBytes([]byte(jksMagic))
	store.AddUint32(jksVersion)
	store.AddUint32(uint32(len(entries)))
	for i, der := range entries {
		store.AddUint32(jksTrustedEntry)
		addText(fmt.Sprint("root", i))
		store.AddUint64(0) // when it was added
		addText("X.509")
		store.AddUint32(uint32(len(der)))
		store.AddBytes(der)
	}
	body := store.BytesOrPanic()

	checksum := sha1.New()
	for _, c := range []byte(jksPassword) {
		checksum.Write([]byte{0, c}) // UTF-16
	}
	checksum.Write([]byte(jksSalt))
	checksum.Write(body)
	return checksum.Sum(body)
}

// FromJavaStore returns the certificates that a Java trust store holds in the
// clear: all those of a JKS, or of a PKCS#12 with no password, as a JDK's own is.
func FromJavaStore(store []byte) Roots {
	var roots Roots
	for len(store) > 0 {
		der := leadingCertificate(store)
		if der != nil {
			roots = append(roots, der)
		}
		store = store[max(1, len(der)):]
	}
	return roots
}
