package experiment

import (
	"crypto/rand"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Numbers from IANA's lists of TLS extensions and handshake messages.
const (
	extensionServerName     = 0
	extensionGroups         = 10
	extensionPointFormats   = 11
	extensionSignatures     = 13
	extensionALPN           = 16
	extensionEncryptThenMAC = 22
	extensionEMS            = 23
	extensionTicket         = 35
	extensionPreSharedKey   = 41
	extensionEarlyData      = 42
	extensionVersions       = 43
	extensionCookie         = 44
	extensionKeyShare       = 51
	extensionRenegotiation  = 0xff01

	messageClientHello     = 1
	messageServerHello     = 2
	messageCertificate     = 11
	messageKeyExchange     = 12
	messageServerHelloDone = 14

	randomSize = 32
)

// A hello is a ClientHello, taken apart so that one thing can be changed. Its methods return copies.
type hello struct {
	version         uint16
	random, session []byte
	suites          []uint16
	extensions      []extension
}

type extension struct {
	kind uint16
	data cryptobyte.String
}

// parseHello follows RFC 8446, section 4.1.2. It drops all that could resume the client's session.
func parseHello(records []byte) (h hello, ok bool) {
	messages, _ := joinRecords(records)
	kind, body, ok := nextMessage(&messages)
	var session, suites, compression, extensions cryptobyte.String
	if !ok || kind != messageClientHello || !body.ReadUint16(&h.version) || !body.Skip(randomSize) ||
		!body.ReadUint8LengthPrefixed(&session) || !body.ReadUint16LengthPrefixed(&suites) || !body.ReadUint8LengthPrefixed(&compression) {
		return hello{}, false
	}
	body.ReadUint16LengthPrefixed(&extensions)
	h.session, h.suites, h.extensions = session, codesOf(suites), parseExtensions(extensions)
	if h.has(extensionTicket) {
		h = h.with(extensionTicket, nil)
	}
	return h.without(extensionPreSharedKey, extensionEarlyData), true
}

func parseExtensions(list cryptobyte.String) (extensions []extension) {
	for e := (extension{}); list.ReadUint16(&e.kind) && list.ReadUint16LengthPrefixed(&e.data); {
		extensions = append(extensions, e)
	}
	return extensions
}

// fresh returns the hello with random bytes of its own. TLS 1.3 clients have a session id only for the sake of middleboxes.
func (h hello) fresh() hello {
	h.random = randomBytes()
	if len(h.session) > 0 {
		h.session = randomBytes()
	}
	return h
}

// marshal returns the hello as one record. It fails only for one that is too long.
func (h hello) marshal(recordVersion uint16) ([]byte, error) {
	var b cryptobyte.Builder
	b.AddUint8(recordHandshake)
	b.AddUint16(recordVersion)
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddUint8(messageClientHello)
		b.AddUint24LengthPrefixed(h.marshalBody)
	})
	return b.Bytes()
}

func (h hello) marshalBody(b *cryptobyte.Builder) {
	b.AddUint16(h.version)
	b.AddBytes(h.random)
	b.AddUint8LengthPrefixed(addBytes(h.session))
	b.AddUint16LengthPrefixed(addCodes(h.suites))
	b.AddBytes([]byte{1, 0}) // no compression
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		for _, e := range h.extensions {
			b.AddUint16(e.kind)
			b.AddUint16LengthPrefixed(addBytes(e.data))
		}
	})
}

func (h hello) index(kind uint16) int {
	return slices.IndexFunc(h.extensions, func(e extension) bool { return e.kind == kind })
}

func (h hello) has(kind uint16) bool { return h.index(kind) >= 0 }

// list returns the content of an extension that holds one vector, without its length.
func (h hello) list(kind uint16) (list cryptobyte.String) {
	if i := h.index(kind); i >= 0 {
		data := h.extensions[i].data
		if kind == extensionVersions {
			data.ReadUint8LengthPrefixed(&list)
		} else {
			data.ReadUint16LengthPrefixed(&list)
		}
	}
	return list
}

func (h hello) with(kind uint16, data []byte) hello {
	h.extensions = slices.Clone(h.extensions)
	if i := h.index(kind); i >= 0 {
		h.extensions[i].data = data
	} else {
		h.extensions = append(h.extensions, extension{kind, data})
	}
	return h
}

// withList is the reverse of [hello.list]. A vector that is too long is left empty.
func (h hello) withList(kind uint16, content cryptobyte.BuilderContinuation) hello {
	var b cryptobyte.Builder
	if kind == extensionVersions {
		b.AddUint8LengthPrefixed(content)
	} else {
		b.AddUint16LengthPrefixed(content)
	}
	data, _ := b.Bytes()
	return h.with(kind, data)
}

// withMore adds codes to the end of an extension's list, so that the client's own are still preferred.
func (h hello) withMore(kind uint16, codes ...uint16) hello {
	return h.withList(kind, addCodes(union(codesOf(h.list(kind)), codes)))
}

func (h hello) without(kinds ...uint16) hello {
	h.extensions = slices.DeleteFunc(slices.Clone(h.extensions), func(e extension) bool { return slices.Contains(kinds, e.kind) })
	return h
}

// versions returns the TLS versions that the hello is known to offer. One with no list of them names only its highest.
func (h hello) versions() []uint16 {
	listed := slices.DeleteFunc(codesOf(h.list(extensionVersions)), func(v uint16) bool { return v>>8 != 3 })
	if len(listed) == 0 {
		return []uint16{h.version}
	}
	return listed
}

func (h hello) protocols() (names []string) {
	var name cryptobyte.String
	for list := h.list(extensionALPN); list.ReadUint8LengthPrefixed(&name); {
		names = append(names, string(name))
	}
	return names
}

func codesOf(list cryptobyte.String) (codes []uint16) {
	for code := uint16(0); list.ReadUint16(&code); {
		codes = append(codes, code)
	}
	return codes
}

func union(first, more []uint16) []uint16 {
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(more), func(code uint16) bool { return slices.Contains(first, code) }))
}

func addCodes(codes []uint16) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		for _, code := range codes {
			b.AddUint16(code)
		}
	}
}

func addBytes(data []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes(data) }
}

func randomBytes() []byte {
	data := make([]byte, randomSize)
	rand.Read(data)
	return data
}
