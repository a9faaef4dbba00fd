package trust

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END "
	pemRule  = "-----"
)

// parsePEM does not use encoding/pem, which passes silently over a block that
// is indented, on one line or damaged.
func parsePEM(text string) (Roots, error) {
	var roots Roots
	var damaged, mistaken error
	line := 1
	before, rest, more := strings.Cut(text, pemBegin)
	for more {
		line += strings.Count(before, "\n")
		commented := strings.HasPrefix(strings.TrimSpace(before[strings.LastIndex(before, "\n")+1:]), "#")
		before, rest, more = strings.Cut(rest, pemBegin)
		label, body, _ := strings.Cut(before, pemRule)
		switch {
		case commented:
		case label == "CERTIFICATE", label == "X509 CERTIFICATE", label == "TRUSTED CERTIFICATE":
			der, err := decodeBlock(body)
			switch {
			case err != nil:
				damaged = cmp.Or(damaged, fmt.Errorf("the certificate at line %d %w", line, err))
			case der == nil:
				mistaken = errRejected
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

// decodeBlock returns nil for a certificate that is marked as not to be trusted for servers.
// Its errors continue the sentence "the certificate at line 7".
func decodeBlock(block string) ([]byte, error) {
	body, _, whole := strings.Cut(block, pemEnd)
	if !whole {
		return nil, errors.New("has no END line; copy it again, whole")
	}
	data, err := decodeBase64(body)
	der := leadingCertificate(data)
	switch {
	case der == nil && errors.Is(otherBinary(data), errPKCS7):
		return nil, fmt.Errorf("is mislabelled: %w", errPKCS7)
	case err != nil || der == nil:
		return nil, errors.New("is damaged; copy it again, whole")
	case !trustedForServers(data[len(der):]):
		return nil, nil
	}
	return der, nil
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
	for _, der := range r.unique() {
		_ = pem.Encode(&bundle, &pem.Block{Type: "CERTIFICATE", Bytes: der}) // a buffer does not fail
	}
	return bundle.Bytes()
}

func (r Roots) unique() Roots {
	var kept Roots
	seen := make(map[string]bool, len(r))
	for _, der := range r {
		if !seen[string(der)] {
			seen[string(der)], kept = true, append(kept, der)
		}
	}
	return kept
}
