package tlswire

import "encoding/binary"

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
