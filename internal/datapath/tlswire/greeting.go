package tlswire

import (
	"crypto/tls"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Numbers from RFC 8446, sections 4, 4.2 and 6.
const (
	messageServerHello = 2
	messageCertificate = 11
	extensionResumed   = 41
	extensionVersions  = 43
	extensionKeyShare  = 51

	alertSize    = 2
	levelWarning = 1
)

// A Greeting is a server's answer to a ClientHello.
type Greeting struct {
	// Refusal is set if the answer is a fatal alert, or no TLS at all.
	Refusal inspect.Symptom
	// The rest is zero unless the ServerHello came whole.
	version, cipher, group uint16
	// resumed marks a TLS 1.3 handshake with no certificate in it.
	resumed bool
}

// ReadGreeting reads the first bytes that a server sent, of which there is at least one.
func ReadGreeting(data []byte) Greeting {
	switch {
	case data[0] == Alert && len(data) > HeaderSize && data[HeaderSize] == levelWarning:
		return Greeting{} // Some servers warn of an unknown name, and carry on.
	case data[0] == Alert:
		return Greeting{Refusal: inspect.AlertSymptom(inspect.CauseServerAlert, alertOf(data[min(HeaderSize, len(data)):]))}
	case data[0] != Handshake:
		return Greeting{Refusal: inspect.Symptom{Cause: inspect.CauseNotTLS}}
	}
	return readServerHello(data)
}

// readServerHello follows RFC 8446, section 4.1.3.
func readServerHello(data cryptobyte.String) (g Greeting) {
	var kind uint8
	var body, session, extensions cryptobyte.String
	if !data.Skip(HeaderSize) || !data.ReadUint8(&kind) || kind != messageServerHello || !data.ReadUint24LengthPrefixed(&body) ||
		!body.ReadUint16(&g.version) || !body.Skip(32) || !body.ReadUint8LengthPrefixed(&session) ||
		!body.ReadUint16(&g.cipher) || !body.Skip(1) {
		return Greeting{}
	}
	body.ReadUint16LengthPrefixed(&extensions)
	var extension uint16
	var content cryptobyte.String
	for extensions.ReadUint16(&extension) && extensions.ReadUint16LengthPrefixed(&content) {
		switch extension {
		case extensionResumed:
			g.resumed = true
		case extensionVersions:
			content.ReadUint16(&g.version)
		case extensionKeyShare:
			content.ReadUint16(&g.group)
		}
	}
	return g
}

// Describe returns what a probe saw, corrected by what the server agreed with the client itself.
func (g Greeting) Describe(probed inspect.Session) inspect.Session {
	if g.version != 0 {
		probed.Version, probed.Cipher, probed.KeyExchange = tls.VersionName(g.version), cipherName(g.cipher), ""
	}
	if g.group != 0 {
		probed.KeyExchange = tls.CurveID(g.group).String()
	}
	return probed
}

// cipherName spares the usual suites the list that tls.CipherSuiteName builds on every call.
func cipherName(id uint16) string {
	switch id {
	case tls.TLS_AES_128_GCM_SHA256:
		return "TLS_AES_128_GCM_SHA256"
	case tls.TLS_AES_256_GCM_SHA384:
		return "TLS_AES_256_GCM_SHA384"
	}
	return tls.CipherSuiteName(id)
}

// alertOf reads the body of an alert that was sent in the clear.
func alertOf(body []byte) tls.AlertError {
	if len(body) < alertSize {
		return 0
	}
	return tls.AlertError(body[1])
}
