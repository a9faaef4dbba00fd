package inspect

import (
	"crypto/tls"
	"errors"
	"hash/fnv"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// helloLimit matches crypto/tls's cap on a handshake message. It also bounds
// the records around one, so that a trickle of tiny records ends too.
const helloLimit = 64 << 10

// Numbers from RFC 8446, sections 4 and 5.1, and IANA's list of TLS extensions.
const (
	recordHandshake    = 22
	messageClientHello = 1

	extensionServerName     = 0
	extensionGroups         = 10
	extensionSignatures     = 13
	extensionALPN           = 16
	extensionStatusV2       = 17
	extensionTimestamps     = 18
	extensionPadding        = 21
	extensionEncryptThenMAC = 22
	extensionTicket         = 35
	extensionPreSharedKey   = 41
	extensionEarlyData      = 42
	extensionVersions       = 43
	extensionKeyShare       = 51
)

// largeKeyShare is a size that ML-KEM's shares pass and no curve's comes near.
const largeKeyShare = 800

// The errors of [ParseHello].
var (
	ErrShortHello = errors.New("the ClientHello is not complete yet")
	ErrNotHello   = errors.New("not a ClientHello")
)

// A Hello is what a ClientHello says in the clear.
type Hello struct {
	// Size is how many bytes it took, record headers included.
	Size int
	// ServerName is the SNI exactly as sent, or empty.
	ServerName string
	ALPN       []string
	// PostQuantum marks a key share so large that the hello spans TCP segments.
	PostQuantum bool
	EarlyData   bool
	// OnlyTLS13 marks a client that allows no earlier version.
	OnlyTLS13 bool
	// ECDSA marks a client that takes a P-256 certificate, over TLS 1.2 or later.
	ECDSA bool
	// EncryptThenMAC (RFC 7366) is offered by OpenSSL, and StatusRequestV2 (RFC 6961) by Java.
	EncryptThenMAC, StatusRequestV2 bool
	// Timestamps (RFC 6962) are asked for by Go and by browsers.
	Timestamps bool
	// Fingerprint tells one TLS stack and its settings from another. It is the same for every host, and for a resumed session.
	Fingerprint uint64
}

// ParseHello reads the ClientHello that starts data, however it is spread over
// records. It returns [ErrShortHello] if more bytes may still complete one.
func ParseHello(data []byte) (Hello, error) {
	message, size, err := firstMessage(data[:min(len(data), helloLimit)])
	if errors.Is(err, ErrShortHello) && len(data) >= helloLimit {
		err = ErrNotHello
	}
	if err != nil {
		return Hello{}, err
	}
	hello := Hello{Size: size}
	if !hello.parse(message) {
		return Hello{}, ErrNotHello
	}
	return hello, nil
}

// firstMessage joins handshake records until they hold a whole ClientHello, and returns its body.
func firstMessage(data []byte) (body cryptobyte.String, size int, err error) {
	var joined []byte
	for rest := cryptobyte.String(data); ; {
		if len(rest) > 0 && rest[0] != recordHandshake || len(rest) > 1 && rest[1] != 3 {
			return nil, 0, ErrNotHello
		}
		var fragment cryptobyte.String
		if !rest.Skip(3) || !rest.ReadUint16LengthPrefixed(&fragment) {
			return nil, 0, ErrShortHello
		}
		if joined == nil {
			joined = slices.Clip(fragment) // The usual hello is one record, and needs no copy.
		} else {
			joined = append(joined, fragment...)
		}
		if len(fragment) == 0 || joined[0] != messageClientHello {
			return nil, 0, ErrNotHello
		}
		if message := cryptobyte.String(joined[1:]); message.ReadUint24LengthPrefixed(&body) {
			return body, len(data) - len(rest), nil
		}
	}
}

// parse follows RFC 8446, section 4.1.2.
func (h *Hello) parse(body cryptobyte.String) bool {
	var version uint16
	var session, suites, compression, extensions cryptobyte.String
	if !body.ReadUint16(&version) || !body.Skip(32) ||
		!body.ReadUint8LengthPrefixed(&session) ||
		!body.ReadUint16LengthPrefixed(&suites) ||
		!body.ReadUint8LengthPrefixed(&compression) ||
		!body.Empty() && !body.ReadUint16LengthPrefixed(&extensions) {
		return false
	}
	h.Fingerprint = hashCodes(0, suites)
	for !extensions.Empty() {
		var kind uint16
		var content cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&content) || !h.parseExtension(kind, content) {
			return false
		}
		h.Fingerprint += hashExtension(kind, content) // A sum, since some clients shuffle their extensions.
	}
	h.ECDSA = h.ECDSA && version >= tls.VersionTLS12 && offers(suites,
		tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256,
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256)
	return true
}

func (h *Hello) parseExtension(kind uint16, content cryptobyte.String) bool {
	var list, item cryptobyte.String
	switch kind {
	case extensionEncryptThenMAC:
		h.EncryptThenMAC = true
	case extensionTimestamps:
		h.Timestamps = true
	case extensionStatusV2:
		h.StatusRequestV2 = true
	case extensionEarlyData:
		h.EarlyData = true
	case extensionServerName:
		if !content.ReadUint16LengthPrefixed(&list) || !list.Skip(1) || !list.ReadUint16LengthPrefixed(&item) {
			return false
		}
		h.ServerName = string(item)
	case extensionSignatures:
		h.ECDSA = content.ReadUint16LengthPrefixed(&list) && offers(list, uint16(tls.ECDSAWithP256AndSHA256))
	case extensionVersions:
		h.OnlyTLS13 = content.ReadUint8LengthPrefixed(&list) && !offers(list, tls.VersionTLS12, tls.VersionTLS11, tls.VersionTLS10)
	case extensionALPN:
		content.ReadUint16LengthPrefixed(&list)
		for list.ReadUint8LengthPrefixed(&item) {
			h.ALPN = append(h.ALPN, string(item))
		}
	case extensionKeyShare:
		content.ReadUint16LengthPrefixed(&list)
		for list.Skip(2) && list.ReadUint16LengthPrefixed(&item) {
			h.PostQuantum = h.PostQuantum || len(item) >= largeKeyShare
		}
	}
	return true
}

// offers reports whether a list of 16-bit codes holds any of wanted.
func offers(list cryptobyte.String, wanted ...uint16) bool {
	for code := uint16(0); list.ReadUint16(&code); {
		if slices.Contains(wanted, code) {
			return true
		}
	}
	return false
}

// grease reports whether a code is one of those that clients pick at random (RFC 8701).
func grease(code uint16) bool { return code&0x0f0f == 0x0a0a && code>>8 == code&0xff }

// hashExtension is zero for an extension that varies from one connection to the next.
func hashExtension(kind uint16, content cryptobyte.String) uint64 {
	switch kind {
	case extensionServerName, extensionPadding, extensionTicket, extensionPreSharedKey, extensionEarlyData:
		return 0
	case extensionGroups, extensionSignatures:
		content.Skip(2)
		return hashCodes(uint64(kind), content)
	case extensionALPN:
		return hashBytes(uint64(kind), content)
	}
	if grease(kind) {
		return 0
	}
	return hashBytes(uint64(kind), []byte{0})
}

// hashCodes hashes a list of 16-bit codes.
func hashCodes(hash uint64, list cryptobyte.String) uint64 {
	for rest, code := list, uint16(0); rest.ReadUint16(&code); list = rest {
		if !grease(code) {
			hash = hashBytes(hash, list[:2])
		}
	}
	return hash
}

func hashBytes(hash uint64, data []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(data) // It never fails.
	return h.Sum64() + hash*31
}
