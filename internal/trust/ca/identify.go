package ca

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"
)

const (
	// organization marks every certificate that is made here.
	organization = "tlsmedic"
	// processUnit is in the name of a root whose signer's key lives and dies with one process.
	processUnit = "process %d"
)

// ID returns what the names of one authority's root and signer have in common. For any other name it returns "".
func ID(name pkix.Name) string {
	words := strings.Fields(name.CommonName)
	if len(words) != 3 || words[0] != organization || !slices.Contains(name.Organization, organization) {
		return ""
	}
	return words[2]
}

// Process returns the id of the process that made root with [New]. It reports false for a stored authority.
func Process(root *x509.Certificate) (pid int, ok bool) {
	_, err := fmt.Sscanf(strings.Join(root.Subject.OrganizationalUnit, ""), processUnit, &pid)
	return pid, err == nil
}

// Recognize parses a certificate of an authority that tlsmedic made. For any other it returns nil.
func Recognize(der []byte) *x509.Certificate {
	// Parsing every root of a system would take tens of milliseconds.
	if !bytes.Contains(der, []byte(organization)) {
		return nil
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil || ID(cert.Subject) == "" {
		return nil
	}
	return cert
}
