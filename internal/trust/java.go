package trust

import (
	"bytes"
	"crypto/x509"
	"fmt"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const (
	jksMagic = "\xfe\xed\xfe\xed"
	// JKSPassword keys the checksum, which Java checks only when it is given a password. This is the customary one.
	JKSPassword = "changeit"
)

// JKS returns the roots as a Java key store, the one format that every Java reads with no password.
func (r Roots) JKS() []byte {
	store := keystore.New(keystore.WithOrderedAliases())
	for i, der := range r.Unique() {
		// One certificate that Java cannot parse would spoil the whole store.
		if cert, err := x509.ParseCertificate(der); err == nil {
			entry := keystore.TrustedCertificateEntry{CreationTime: cert.NotBefore, Certificate: keystore.Certificate{Type: "X.509", Content: der}}
			_ = store.SetTrustedCertificateEntry(fmt.Sprintf("root%04d", i), entry) // It refuses only an empty entry.
		}
	}
	var file bytes.Buffer
	_ = store.Store(&file, []byte(JKSPassword)) // A buffer does not fail.
	return file.Bytes()
}

// FromJavaStore returns the roots of a Java trust store in JKS or PKCS#12 form, or none if it cannot be read.
func FromJavaStore(file []byte, password string) Roots {
	if bytes.HasPrefix(file, []byte(jksMagic)) {
		return fromJKS(file)
	}
	certs, _ := pkcs12.DecodeTrustStore(file, password)
	var roots Roots
	for _, cert := range certs {
		roots = append(roots, cert.Raw)
	}
	return roots
}

func fromJKS(file []byte) Roots {
	store := keystore.New(keystore.WithOrderedAliases())
	// The password guards only the checksum, which is read after the entries. Java too does without it.
	_ = store.Load(bytes.NewReader(file), nil)
	var roots Roots
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			roots = append(roots, entry.Certificate.Content)
		}
	}
	return roots
}
