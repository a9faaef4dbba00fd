package records

import (
	"crypto/tls"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// TLS 1.3 disguises every record as application data, but not its size.
const (
	// sealedAlert is an alert's two bytes, the real type and a 16-byte tag.
	sealedAlert = 19
	// paddedAlert is the same from Java, which pads each record by 16 bytes.
	paddedAlert = 35
	// smallestFinished is a Finished message under SHA-256.
	smallestFinished = 53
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
	// Alert names the client's refusal, if that was sent in the clear.
	Alert string

	greeted        bool
	client, server side
}

type side struct {
	Framer
	blind  bool // bytes passed unseen, so the framing is lost
	data   int  // bytes in data records since the client finished
	alerts int  // records in a row, at the end, that look like alerts
}

// FromServer notes bytes that the server sent.
func (w *Watch) FromServer(data []byte) {
	if !w.greeted {
		w.greeted, w.Greeting = true, ReadGreeting(data)
	}
	for !w.server.blind {
		header, rest, ok := w.server.Next(data)
		if !ok {
			return
		}
		if header == (Header{Alert, alertSize}) && w.Stage < Refused && len(rest) > 0 && rest[0] != levelWarning {
			w.Greeting.Refusal = inspect.Symptom{Cause: inspect.CauseServerAlert, Detail: alertName(rest)}
		}
		w.count(&w.server, header)
		data = rest
	}
}

// UnseenFromServer notes that the server sent n bytes which were not looked at.
func (w *Watch) UnseenFromServer(n int) {
	w.server.blind, w.server.alerts = true, 0
	w.server.data += n
}

// FromClient notes bytes that the client sent.
func (w *Watch) FromClient(data []byte) {
	for {
		header, rest, ok := w.client.Next(data)
		if !ok {
			return
		}
		w.count(&w.client, header)
		if w.greeted && w.Stage < Refused {
			w.advance(header, rest)
		}
		data = rest
	}
}

func (w *Watch) advance(header Header, body []byte) {
	tls13 := w.Greeting.version == 0 || w.Greeting.version == tls.VersionTLS13
	switch {
	case header == Header{Alert, alertSize}:
		w.Stage, w.Alert = Refused, alertName(body)
	case header.Type == ChangeCipherSpec && !tls13:
		w.Stage = Finished
	case header.Type != ApplicationData:
	case !tls13:
		w.Stage = Talking
	case header.Length == sealedAlert || header.Length == paddedAlert:
		if w.Stage == Started {
			w.Stage = Refused
		}
	case w.Stage == Finished:
		w.Stage = Talking
	case header.Length >= smallestFinished: // An empty Certificate message is smaller.
		w.Stage = Finished
	}
}

func (w *Watch) count(s *side, header Header) {
	switch {
	case header.Type == Alert, header == Header{ApplicationData, sealedAlert}:
		s.alerts++
	case w.Stage != Started:
		s.alerts, s.data = 0, s.data+header.Length
	}
}

// Greeted reports whether the server has sent anything.
func (w *Watch) Greeted() bool { return w.greeted }

// Damage returns the direction in which a record was probably damaged, or "".
// It is for a tunnel that has ended. Go sends an alert and then close_notify
// after a bad MAC, and close_notify alone otherwise. Other clients give no sign.
func (w *Watch) Damage() inspect.Direction {
	switch {
	case w.Stage != Talking:
		return ""
	case w.client.alerts == 2 && w.server.data >= leastTransfer && w.server.alerts < 2:
		return inspect.Download
	case w.server.alerts == 2 && w.client.data >= leastTransfer && w.client.data > w.server.data:
		return inspect.Upload
	}
	return ""
}

// CutShort reports whether the server's stream stopped inside a record.
func (w *Watch) CutShort() bool { return !w.server.blind && w.server.Midway() }

// SaidGoodbye reports whether the last record from either side looked like close_notify.
func (w *Watch) SaidGoodbye() bool { return w.client.alerts > 0 || w.server.alerts > 0 }
