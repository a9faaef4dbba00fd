package tlswire

import (
	"crypto/tls"
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// This file reads what a TLS stream shows without its keys: where its
// records begin and end, and what their types and sizes give away.

// HeaderSize is the length of a record's header (RFC 8446, section 5.1).
const HeaderSize = 5

// The types of record.
const (
	ChangeCipherSpec = 20
	Alert            = 21
	Handshake        = 22
	ApplicationData  = 23
)

// A Header starts a record.
type Header struct {
	Type   byte
	Length int
}

// A Framer finds the records in one direction of a stream, however it is cut into reads.
type Framer struct {
	header [HeaderSize]byte
	have   int // bytes of header
	left   int // bytes of the current record's body
}

// Next consumes data up to the end of the next header, and returns what follows
// it. If data ends first, ok is false.
func (f *Framer) Next(data []byte) (h Header, rest []byte, ok bool) {
	skip := min(f.left, len(data))
	f.left, data = f.left-skip, data[skip:]
	n := copy(f.header[f.have:], data)
	f.have += n
	if f.have < HeaderSize {
		return Header{}, nil, false
	}
	f.have, f.left = 0, int(binary.BigEndian.Uint16(f.header[3:]))
	return Header{Type: f.header[0], Length: f.left}, data[n:], true
}

// Skip consumes all of data.
func (f *Framer) Skip(data []byte) {
	for ok := true; ok; {
		_, data, ok = f.Next(data)
	}
}

// Midway reports whether the stream stands inside a record.
func (f *Framer) Midway() bool { return f.have > 0 || f.left > 0 }

// TLS 1.3 disguises every record as application data, but not its size.
const (
	// sealedAlert is an alert's two bytes, the real type and a 16-byte tag.
	sealedAlert = 19
	// padding is what Java adds to each record.
	padding = 16
	// A Finished message has one size under SHA-256, and another under SHA-384.
	shortFinished, longFinished = 53, 69
)

// Sizes of records.
const (
	// leastCertificate is more than a client's whole flight with no certificate in TLS 1.3, and less than any certificate.
	leastCertificate = 200
	// leastRequest is more than the acknowledgements of HTTP/2.
	leastRequest = 70
	// fullRecord is the most plaintext in one record. The last record of a reply is seldom full.
	fullRecord = 16 << 10
)

// leastTransfer is how much a side must have received for two alert-sized
// records from it to mean damage, and not a chat of two-byte messages.
const leastTransfer = 1 << 10

// A Stage is how far the client has come in a tunnelled handshake.
type Stage int

// The stages. Refused and Talking are final.
const (
	Started  Stage = iota
	Finished       // it ended the handshake, which some do although they reject the certificate
	Refused        // it sent an alert in place of that
	Talking        // it sent application data
)

// A Watch follows the records of one tunnel, from the end of the ClientHello.
// It is not safe for concurrent use.
type Watch struct {
	Greeting Greeting
	Stage    Stage
	// Alert is the client's refusal, if that was sent in the clear.
	Alert tls.AlertError
	// Replied says that the client has answered the server's hello, and Identified that it did so with a certificate.
	Replied, Identified bool

	asked          bool // the client has sent a request since the server's last record
	greeted        bool
	sealed         bool // the server's handshake went on in disguise, as only that of TLS 1.3 does
	padded         bool // the client pads its records
	client, server side
}

type side struct {
	Framer
	blind   bool // bytes passed unseen, so the framing is lost
	changed bool // it has sent ChangeCipherSpec
	data    int  // bytes in data records since the client finished
	alerts  int  // records in a row, at the end, that look like alerts
	last    int  // the size of its last record that was no alert
	first   bool // the first of those alerts came before the other side's goodbye
	closed  bool
	heard   int // the other side's data when the first of those came
}

// FromServer notes bytes that the server sent.
func (w *Watch) FromServer(data []byte) {
	if !w.greeted {
		w.greeted, w.Greeting = true, ReadGreeting(data)
	}
	w.asked = w.asked && !w.server.blind
	for !w.server.blind {
		header, rest, ok := w.server.Next(data)
		if !ok {
			return
		}
		if header == (Header{Alert, alertSize}) && w.Stage < Refused && len(rest) > 0 && rest[0] != levelWarning {
			w.Greeting.Refusal = inspect.AlertSymptom(inspect.CauseServerAlert, alertOf(rest))
		}
		w.count(&w.server, &w.client, header)
		w.asked = w.asked && w.server.alerts > 0
		if w.Stage == Started {
			w.sealed = w.sealed || header.Type == ApplicationData
			w.noteChange(&w.server, header)
		}
		data = rest
	}
}

// UnseenFromServer notes that the server sent n bytes which were not looked at.
func (w *Watch) UnseenFromServer(n int) {
	w.server.blind, w.server.alerts, w.asked = true, 0, false
	w.server.data += n
}

// FromClient notes bytes that the client sent.
func (w *Watch) FromClient(data []byte) {
	for {
		header, rest, ok := w.client.Next(data)
		if !ok {
			return
		}
		w.count(&w.client, &w.server, header)
		if w.greeted && w.Stage < Refused {
			w.noteReply(header, rest)
			w.advance(header, rest)
		}
		w.asked = w.asked || w.Stage == Talking && header.Length >= leastRequest
		data = rest
	}
}

// noteReply looks at the first record of the client's second flight, which is its Certificate message if one was asked for.
func (w *Watch) noteReply(header Header, body []byte) {
	if w.Replied || header.Type == ChangeCipherSpec || header.Type == Alert || header.Type == Handshake && w.tls13() {
		return
	}
	w.Replied = true
	if w.tls13() {
		w.Identified = header.Length >= leastCertificate
		return
	}
	var kind uint8
	var size uint32
	message := cryptobyte.String(body)
	w.Identified = message.ReadUint8(&kind) && kind == messageCertificate && message.ReadUint24(&size) && size >= leastCertificate
}

func (w *Watch) advance(header Header, body []byte) {
	switch {
	case header == Header{Alert, alertSize}:
		w.Stage, w.Alert = Refused, alertOf(body)
	case header.Type != ApplicationData:
		w.noteChange(&w.client, header)
	case !w.tls13():
		w.Stage = Talking
	case w.Stage == Started:
		w.advanceSealed(header.Length)
	case w.client.alerts == 0:
		w.Stage = Talking
	}
}

// advanceSealed reads the size of a record in a TLS 1.3 client's handshake.
func (w *Watch) advanceSealed(size int) {
	finished := shortFinished
	if w.Greeting.cipher == tls.TLS_AES_256_GCM_SHA384 {
		finished = longFinished
	}
	switch {
	case size == sealedAlert || size == sealedAlert+padding:
		w.Stage = Refused
	case size < shortFinished: // An empty Certificate message, or the end of early data.
	case w.Greeting.resumed: // The client has no certificate to refuse, and its request may have come early.
		w.Stage, w.padded = Talking, size == finished+padding
	default:
		w.Stage, w.padded = Finished, size == finished+padding
	}
}

// noteChange ends a handshake below TLS 1.3 once both sides have switched to their keys.
func (w *Watch) noteChange(s *side, header Header) {
	s.changed = s.changed || header.Type == ChangeCipherSpec
	if w.client.changed && w.server.changed && !w.tls13() {
		w.Stage = Finished
	}
}

func (w *Watch) tls13() bool {
	return w.Greeting.version == tls.VersionTLS13 || w.Greeting.version == 0 && w.sealed
}

func (w *Watch) count(s, other *side, header Header) {
	switch {
	case header.Type == Alert, header == Header{ApplicationData, sealedAlert},
		s == &w.client && w.padded && header == Header{ApplicationData, sealedAlert + padding}:
		s.alerts++
		if s.alerts == 1 {
			s.heard, s.first = other.data, other.alerts == 0 && !other.closed
		}
	case w.Stage != Started:
		s.alerts, s.data, s.last = 0, s.data+header.Length, header.Length
	}
}

// Greeted reports whether the server has sent anything.
func (w *Watch) Greeted() bool { return w.greeted }

// Answered reports whether the server has sent any data since the client finished.
func (w *Watch) Answered() bool { return w.server.data > 0 }

// Damage returns the direction in which a record was probably damaged, or "".
// It is for a tunnel that has ended. Go sends an alert and then close_notify
// after a bad MAC, and close_notify alone otherwise. Other clients give no sign: Java may send two at any end.
func (w *Watch) Damage() inspect.Direction {
	switch {
	case w.Stage != Talking:
		return ""
	case w.client.alerts == 2 && !w.padded && w.client.heard >= leastTransfer && w.server.alerts < 2:
		return inspect.Download
	case w.server.alerts == 2 && w.server.heard >= leastTransfer && w.client.data > w.server.data:
		return inspect.Upload
	}
	return ""
}

// Objected is [Watch.Damage] for a download of any size. A chat of two-byte messages can end the same way.
func (w *Watch) Objected() bool {
	return w.Stage == Talking && w.client.alerts == 2 && !w.padded && w.client.heard > 0 && w.server.alerts < 2
}

// CutShort reports whether the server's stream stopped inside a record.
func (w *Watch) CutShort() bool { return !w.server.blind && w.server.Midway() }

// Waiting reports whether more seems due from the server: it has not answered a request, or has stopped within a download.
func (w *Watch) Waiting() bool { return w.asked || w.Downloading() }

// Downloading reports whether the server's stream stands inside a record, or after a full one.
func (w *Watch) Downloading() bool {
	return w.CutShort() || !w.server.blind && w.server.alerts == 0 && w.server.last >= fullRecord
}

// Blind reports whether some of the server's bytes passed unseen.
func (w *Watch) Blind() bool { return w.server.blind }

// ClientClosed notes that the client will send no more.
func (w *Watch) ClientClosed() { w.client.closed = true }

// ClientLeft reports whether the client has closed, or its last record looked like an alert.
func (w *Watch) ClientLeft() bool { return w.client.closed || w.client.alerts > 0 }

// ServerAlerted reports whether the server ended with what looked like an alert, while the client was still there.
func (w *Watch) ServerAlerted() bool { return w.server.alerts > 0 && w.server.first }

// ClientAlerted is [Watch.ServerAlerted] the other way round.
func (w *Watch) ClientAlerted() bool { return w.client.alerts > 0 && w.client.first }

// Interrupted reports whether the client's alert came in the midst of a download, with at least that many bytes before and after.
// Java reads and drops the rest after a bad MAC, so its connection can end in good order.
func (w *Watch) Interrupted(least int) bool {
	return w.ClientAlerted() && w.client.heard >= least && w.server.data-w.client.heard >= least
}

// BothAlerted reports whether both sides ended with what looked like close_notify.
func (w *Watch) BothAlerted() bool { return w.client.alerts > 0 && w.server.alerts > 0 }

// SaidGoodbye reports whether the last record from either side looked like close_notify.
func (w *Watch) SaidGoodbye() bool { return w.client.alerts > 0 || w.server.alerts > 0 }
