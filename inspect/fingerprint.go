package inspect

import (
	"hash/fnv"

	"golang.org/x/crypto/cryptobyte"
)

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
