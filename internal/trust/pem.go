package trust

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const pemBegin = "-----BEGIN "

var pemBoundary = regexp.MustCompile(`-----(?:BEGIN|END) [^-\n]+-----`)

// parsePEM decodes one block at a time, since encoding/pem passes silently over a damaged one.
func parsePEM(text string) (Roots, error) {
	var roots Roots
	var damaged, mistaken error
	pieces := strings.Split(withoutComments(text), pemBegin)
	line := 1
	for i, piece := range pieces[1:] {
		line += strings.Count(pieces[i], "\n")
		switch label, _, _ := strings.Cut(piece, "-----"); {
		case label == "CERTIFICATE", label == "X509 CERTIFICATE", label == "TRUSTED CERTIFICATE":
			der, err := decodeCertificate(pemBegin + piece)
			switch {
			case errors.Is(err, errRejected):
				mistaken = err
			case err != nil:
				damaged = cmp.Or(damaged, fmt.Errorf("the certificate at line %d %w", line, err))
			default:
				roots = append(roots, der)
			}
		case strings.HasSuffix(label, " KEY"):
			mistaken = errKey
		case label == "PKCS7", label == "CMS":
			mistaken = errPKCS7
		}
	}
	if len(roots) == 0 {
		return nil, cmp.Or(damaged, mistaken, errNone)
	}
	return roots, damaged
}

// withoutComments empties the lines that start with "#", so that the others keep their numbers.
func withoutComments(text string) string {
	if !strings.Contains(text, "#") {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

// decodeCertificate reads one block. Its errors, but for errRejected, continue the sentence "the certificate at line 7".
func decodeCertificate(text string) ([]byte, error) {
	if !strings.Contains(text, "-----END ") {
		return nil, errors.New("has no END line; copy it again, whole")
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		block, _ = pem.Decode([]byte(reflow(text)))
	}
	if block == nil {
		return nil, errDamaged
	}
	der := leadingCertificate(block.Bytes)
	switch {
	case der == nil && errors.Is(otherBinary(block.Bytes), errPKCS7):
		return nil, fmt.Errorf("is mislabelled: %w", errPKCS7)
	case der == nil:
		return nil, errDamaged
	case !trustedForServers(block.Bytes[len(der):]):
		return nil, errRejected
	}
	return der, nil
}

// reflow gives each boundary a line of its own, for a block that is indented, on
// one line, or has the "\n" of a JSON string or a CI variable for its line breaks.
func reflow(block string) string {
	return pemBoundary.ReplaceAllString(strings.NewReplacer(`\n`, "\n", `\r`, "", "\u00a0", " ").Replace(block), "\n$0\n")
}

// trustedForServers reads what OpenSSL appends to a TRUSTED CERTIFICATE: the
// uses that it is trusted for, then those that it is rejected for. System
// bundles in this form list revoked authorities too.
func trustedForServers(appended cryptobyte.String) bool {
	var settings, trusted, rejected cryptobyte.String
	if !appended.ReadASN1(&settings, asn1.SEQUENCE) {
		return true
	}
	settings.ReadOptionalASN1(&trusted, nil, asn1.SEQUENCE)
	settings.ReadOptionalASN1(&rejected, nil, asn1.Tag(0).Constructed().ContextSpecific())
	return !namesServers(rejected) && (len(trusted) == 0 || namesServers(trusted))
}

func namesServers(uses []byte) bool {
	const serverAuth, anyUse = "\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01", "\x06\x04\x55\x1d\x25\x00"
	return bytes.Contains(uses, []byte(serverAuth)) || bytes.Contains(uses, []byte(anyUse))
}

// PEM returns the roots as a bundle, each once.
func (r Roots) PEM() []byte {
	var bundle bytes.Buffer
	for _, der := range r.Unique() {
		_ = pem.Encode(&bundle, &pem.Block{Type: "CERTIFICATE", Bytes: der}) // A buffer does not fail.
	}
	return bundle.Bytes()
}

// Unique returns the roots, each once.
func (r Roots) Unique() Roots {
	var kept Roots
	seen := make(map[string]bool, len(r))
	for _, der := range r {
		if !seen[string(der)] {
			seen[string(der)] = true
			kept = append(kept, der)
		}
	}
	return kept
}

// Contains reports whether a certificate is among the roots.
func (r Roots) Contains(der []byte) bool {
	return slices.ContainsFunc(r, func(root []byte) bool { return bytes.Equal(root, der) })
}
