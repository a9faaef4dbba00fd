package stderrscan

import (
	"bytes"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A phrase is how a TLS library tells of a damaged record, in lower case and with spaces for underscores.
type phrase struct {
	text      string
	direction inspect.Direction
}

// phrases lists the server's alert first, since it holds the client's own words too.
func phrases() []phrase {
	return []phrase{
		{"remote error: tls: bad record mac", inspect.Upload}, // Go
		{"alert bad record mac", inspect.Upload},              // OpenSSL
		{"fatal alert: bad record mac", inspect.Upload},       // Java
		{"bad record mac", inspect.Download},                  // Go, OpenSSL, Node
		{"decryption has failed", inspect.Download},           // GnuTLS
		{"tag mismatch", inspect.Download},                    // Java
	}
}

// overlap is longer than any phrase, so that one split between writes is still found.
const overlap = 48

// A scanner looks for the phrases in a stream, and keeps only its last few bytes.
type scanner struct {
	window []byte
	// inColor is set inside a terminal's escape sequence.
	inColor bool
}

// scan returns the direction of the damage that text tells of, or "".
func (s *scanner) scan(text []byte) inspect.Direction {
	for _, c := range text {
		switch {
		case c == '\x1b', s.inColor:
			s.inColor = c == '\x1b' || c == '[' || c == ';' || c >= '0' && c <= '9'
			continue
		case c >= 'A' && c <= 'Z':
			c += 'a' - 'A'
		case c == '_', c == '\n', c == '\r', c == '\t', c == '|', c >= 0x80:
			// Terraform wraps its errors, and draws a rule before each line.
			c = ' '
		}
		if c != ' ' || !bytes.HasSuffix(s.window, []byte{' '}) {
			s.window = append(s.window, c)
		}
	}
	for _, p := range phrases() {
		if bytes.Contains(s.window, []byte(p.text)) {
			s.window = s.window[:0]
			return p.direction
		}
	}
	s.window = append(s.window[:0], s.window[max(0, len(s.window)-overlap):]...)
	return ""
}
