// Package trust reads CA files, finds this system's roots, and writes them in the forms that clients read.
package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// Roots holds certificates in DER. They stay unparsed, since a client may accept one that Go does not.
type Roots [][]byte

var (
	errKey      = errors.New("it holds a key and no certificate; name the CA's certificate instead")
	errPKCS7    = errors.New("it is a PKCS#7 bundle; convert it with: openssl pkcs7 -print_certs -in FILE -out ca.pem (add -inform DER if it is binary)")
	errPKCS12   = errors.New("it is a PKCS#12 file; convert it with: openssl pkcs12 -nokeys -in FILE -out ca.pem")
	errJKS      = errors.New("it is a Java key store; convert it with: keytool -list -rfc -keystore FILE > ca.pem")
	errRejected = errors.New("its certificate is marked as not trusted for servers; if it should be, save it with: openssl x509 -clrtrust -clrreject")
	errDamaged  = errors.New("is damaged; copy it again, whole")
	errEmpty    = errors.New("it is empty; name a file of PEM or DER certificates")
	errNone     = errors.New("it holds no certificate; name a file with a -----BEGIN CERTIFICATE----- block, or one in DER")
)

// ReadFile is Parse for a file. Its errors leave the path to the caller.
func ReadFile(path string) (Roots, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name a readable file of PEM or DER certificates", err)
	}
	return Parse(data)
}

// Parse reads certificates in DER, or in PEM as any editor saves it. If a block
// is damaged it returns an error, along with the certificates of the others.
func Parse(data []byte) (Roots, error) {
	if roots := splitDER(data); roots != nil {
		return roots, nil
	}
	if err := otherBinary(data); err != nil {
		return nil, err
	}
	text := textfile.Decode(data)
	if strings.TrimSpace(text) == "" {
		return nil, errEmpty
	}
	if strings.ContainsRune(text, 0) {
		// PowerShell's ">>" adds UTF-16 to a UTF-8 file, and those blocks would be passed over.
		roots, _ := parsePEM(text)
		_, notText := textfile.DecodeStrict(data)
		return roots, fmt.Errorf("it is neither DER nor PEM: %w", notText)
	}
	if strings.Contains(text, pemBegin) {
		return parsePEM(text)
	}
	if der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil && splitDER(der) != nil {
		return splitDER(der), nil
	}
	return nil, errNone
}

// splitDER returns nil unless data is certificates and nothing else, but for a final line ending.
func splitDER(data []byte) Roots {
	var roots Roots
	for len(bytes.TrimSpace(data)) > 0 {
		der := leadingCertificate(data)
		if der == nil {
			return nil
		}
		roots, data = append(roots, der), data[len(der):]
	}
	return roots
}

// leadingCertificate returns the certificate that data starts with, known by
// its outline (RFC 5280, section 4.1), or nil.
func leadingCertificate(data []byte) []byte {
	input := cryptobyte.String(data)
	var whole, signed cryptobyte.String
	ok := input.ReadASN1(&whole, asn1.SEQUENCE) && whole.ReadASN1(&signed, asn1.SEQUENCE) &&
		whole.SkipASN1(asn1.SEQUENCE) && whole.SkipASN1(asn1.BIT_STRING) && whole.Empty() &&
		signed.SkipOptionalASN1(asn1.Tag(0).Constructed().ContextSpecific()) && signed.SkipASN1(asn1.INTEGER)
	for range 5 { // algorithm, issuer, validity, subject and key
		ok = ok && signed.SkipASN1(asn1.SEQUENCE)
	}
	if !ok {
		return nil
	}
	return data[:len(data)-len(input)]
}

// otherBinary names the binary formats that are mistaken for a certificate.
func otherBinary(data []byte) error {
	const pkcs7OID = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"
	head := data[:min(len(data), 32)]
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return errJKS
	case bytes.Contains(head, []byte(pkcs7OID+"\x02")):
		return errPKCS7
	case bytes.Contains(head, []byte(pkcs7OID+"\x01")):
		return errPKCS12
	case isKey(data):
		return errKey
	}
	return nil
}

func isKey(der []byte) bool {
	// The parsers are slow to fail, and every PEM file comes this way.
	if !cryptobyte.String(der).PeekASN1Tag(asn1.SEQUENCE) {
		return false
	}
	_, pkcs8 := x509.ParsePKCS8PrivateKey(der)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(der)
	_, sec1 := x509.ParseECPrivateKey(der)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}
