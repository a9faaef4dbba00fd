package experiment

import (
	"bytes"
	"crypto/tls"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Numbers from RFC 8446, sections 5.1 and 6.
const (
	recordChangeCipherSpec = 20
	recordAlert            = 21
	recordHandshake        = 22
	levelWarning           = 1
)

// A flight is what a server says in the clear in answer to a hello. From TLS 1.3 on, that is the ServerHello alone.
type flight struct {
	// answered says that all of it came.
	answered bool
	// retry marks a HelloRetryRequest, which may hold a cookie.
	retry  bool
	cookie []byte
	// foreign is set for an answer that is not TLS.
	foreign inspect.Diagnosis

	version, suite, group uint16
	secureRenegotiation   bool
	ems                   bool
	// dhBits is the size of a finite-field group.
	dhBits int
	// signature is the scheme that signed the key exchange of TLS 1.2.
	signature    uint16
	certificates [][]byte
}

// parseFlight reports whether the answer is over, for good or ill.
func parseFlight(data []byte) (f flight, over bool) {
	if len(data) > 0 && (data[0] < recordChangeCipherSpec || data[0] > recordHandshake) {
		return flight{foreign: Foreign(data)}, true
	}
	messages, ended := joinRecords(data)
	for !f.answered {
		kind, body, ok := nextMessage(&messages)
		if !ok {
			return f, ended
		}
		switch kind {
		case messageServerHello:
			f.readServerHello(body)
			f.answered = f.version >= tls.VersionTLS13
		case messageCertificate:
			f.readCertificates(body)
		case messageKeyExchange:
			f.readKeyExchange(body)
		case messageServerHelloDone:
			f.answered = f.version != 0
		}
	}
	return f, true
}

// joinRecords returns the content of the whole handshake records that data starts with, and whether another kind followed them.
func joinRecords(data cryptobyte.String) (messages cryptobyte.String, ended bool) {
	var kind uint8
	var fragment cryptobyte.String
	for data.ReadUint8(&kind) && data.Skip(2) && data.ReadUint16LengthPrefixed(&fragment) {
		switch {
		case kind == recordHandshake:
			messages = append(messages, fragment...)
		case kind == recordChangeCipherSpec: // It follows a HelloRetryRequest.
		case kind != recordAlert || !bytes.HasPrefix(fragment, []byte{levelWarning}):
			return messages, true
		}
	}
	return messages, false
}

func nextMessage(messages *cryptobyte.String) (kind uint8, body cryptobyte.String, ok bool) {
	ok = messages.ReadUint8(&kind) && messages.ReadUint24LengthPrefixed(&body)
	return kind, body, ok
}

func (f *flight) readServerHello(body cryptobyte.String) {
	var random []byte
	var session, extensions cryptobyte.String
	if !body.ReadUint16(&f.version) || !body.ReadBytes(&random, randomSize) || !body.ReadUint8LengthPrefixed(&session) || !body.ReadUint16(&f.suite) || !body.Skip(1) {
		return
	}
	f.retry = bytes.Equal(random, retryRandom[:])
	body.ReadUint16LengthPrefixed(&extensions)
	for _, e := range parseExtensions(extensions) {
		switch e.kind {
		case extensionVersions:
			e.data.ReadUint16(&f.version)
		case extensionKeyShare:
			e.data.ReadUint16(&f.group)
		case extensionRenegotiation:
			f.secureRenegotiation = true
		case extensionCookie:
			f.cookie = e.data
		case extensionEMS:
			f.ems = true
		}
	}
}

func (f *flight) readCertificates(body cryptobyte.String) {
	var list, certificate cryptobyte.String
	body.ReadUint24LengthPrefixed(&list)
	for list.ReadUint24LengthPrefixed(&certificate) {
		f.certificates = append(f.certificates, certificate)
	}
}

// readKeyExchange follows RFC 5246, section 7.4.3, and RFC 8422, section 5.4.
func (f *flight) readKeyExchange(body cryptobyte.String) {
	var prime, skipped cryptobyte.String
	var ok bool
	if finiteField(f.suite) {
		ok = body.ReadUint16LengthPrefixed(&prime) && body.ReadUint16LengthPrefixed(&skipped) && body.ReadUint16LengthPrefixed(&skipped)
		f.dhBits = new(big.Int).SetBytes(prime).BitLen()
	} else {
		ok = body.Skip(1) && body.ReadUint16(&f.group) && body.ReadUint8LengthPrefixed(&skipped)
	}
	if ok && f.version == tls.VersionTLS12 {
		body.ReadUint16(&f.signature)
	}
}

func finiteField(suite uint16) bool { return strings.HasPrefix(suiteName(suite), "TLS_DHE_") }

var statusLine = regexp.MustCompile(`^HTTP/1\.[01] (\d{3})`)

// filterStatuses are how portals and filters turn a client away. A web server answers a hello with 400.
var filterStatuses = []string{"302", "303", "307", "403", "407", "451", "503", "511"}

// banners holds protocols by the first bytes of their servers.
var banners = []struct{ start, protocol string }{
	{"SSH-", "SSH"},
	{"220", "SMTP or FTP"},
	{"* OK", "IMAP"},
	{"+OK", "POP3"},
	{"-ERR", "Redis"},
	{"AMQP", "AMQP"},
	{"\x00\x00", "HTTP/2 or gRPC with no TLS"},
}

// Foreign names what a server spoke in place of TLS, if it can. It keeps none of the bytes but an HTTP status.
func Foreign(answer []byte) inspect.Diagnosis {
	if match := statusLine.FindSubmatch(answer); match != nil && slices.Contains(filterStatuses, string(match[1])) {
		return inspect.Diagnosis{Reason: inspect.ReasonHTTPFilter, Observed: string(match[1])}
	}
	if bytes.HasPrefix(answer, []byte("HTTP/")) || bytes.HasPrefix(answer, []byte("<")) {
		return inspect.Diagnosis{Reason: inspect.ReasonPlainHTTP}
	}
	for _, banner := range banners {
		if bytes.HasPrefix(answer, []byte(banner.start)) {
			return inspect.Diagnosis{Reason: inspect.ReasonOtherProtocol, Observed: banner.protocol}
		}
	}
	return inspect.Diagnosis{}
}
