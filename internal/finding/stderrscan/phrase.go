package stderrscan

import "bytes"

// A sign is a set of things that a command has complained of.
type sign uint

const (
	damagedDownload sign = 1 << iota
	damagedUpload
	streamReset
	cutShort
	timedOut
	forbidden
	badRequest
	refusedServer
	wrongName
	// ownTrouble explains a dropped download with no help from the network.
	ownTrouble

	damage = damagedDownload | damagedUpload
)

// phrases are in lower case, with spaces for underscores. A server's alert comes first, since it holds the client's own words too.
var phrases = []struct {
	text string
	sign sign
}{
	{"remote error: tls: bad record mac", damagedUpload}, // Go
	{"alert bad record mac", damagedUpload},              // OpenSSL
	{"fatal alert: bad record mac", damagedUpload},       // Java

	{"bad record mac", damagedDownload},              // Go, OpenSSL, Node
	{"record layer failure", damagedDownload},        // OpenSSL 3.2, as in the AWS CLI
	{"decryption has failed", damagedDownload},       // GnuTLS
	{"tag mismatch!", damagedDownload},               // Java. Parsers of XML use the words too.
	{"exception: tag mismatch", damagedDownload},     // Java 21
	{": tag mismatch ->", damagedDownload},           // Maven on Java 21
	{"> tag mismatch", damagedDownload},              // Gradle on Java 21
	{"decryption operation failed", damagedDownload}, // .NET
	{"sec e decrypt failure", damagedDownload},       // Schannel
	{"sec e message altered", damagedDownload},
	{"cannot decrypt peer's message", damagedDownload}, // rustls

	{"was not closed cleanly", streamReset}, // curl and git
	{"http/2 stream", streamReset},
	{"stream error", streamReset}, // Go, Node and hyper
	{"rst stream", streamReset},   // Java and gRPC

	{"unexpected eof", cutShort},
	{"early eof", cutShort},       // git
	{"transfer closed", cutShort}, // curl
	{"bytes missing", cutShort},   // curl 8.6
	{"empty reply", cutShort},     // curl
	{"incompleteread", cutShort},  // Python
	{"remotedisconnected", cutShort},
	{"premature", cutShort}, // Java, Node and .NET
	{"connection reset", cutShort},
	{"econnreset", cutShort},
	{"socket hang up", cutShort},
	{"forcibly closed", cutShort}, // Windows

	{"timed out after", timedOut}, // curl
	{"too slow", timedOut},        // curl and git
	{"read timed out", timedOut},  // Python and Java
	{"read timeout", timedOut},
	{"operation timed out", timedOut},
	{"client.timeout", timedOut}, // Go
	{"etimedout", timedOut},      // Node

	{"error: 403", forbidden},
	{"=403", forbidden},
	{"forbidden", forbidden},
	{"authorizationfailure", forbidden},
	{"error: 400", badRequest},
	{"400 bad request", badRequest},
	{"certificate", refusedServer},
	{" cert ", refusedServer},
	{"alpn", refusedServer}, // gRPC

	{"no subject alternative dns name", wrongName}, // Java
	{"match any of the subject alternative", wrongName},

	{"no space left", ownTrouble},
	{"failure writing output", ownTrouble}, // curl
	{"failed writing", ownTrouble},
	{"maximum file size", ownTrouble},
	{"context canceled", ownTrouble},
}

// overlap is longer than any phrase, so that one split between writes is still found.
const overlap = 48

// A scanner looks for the phrases in a stream, and keeps only its last few bytes.
type scanner struct {
	window []byte
	// inColor is set inside a terminal's escape sequence.
	inColor bool
}

// scan returns the signs of the phrases that end in text.
func (s *scanner) scan(text []byte) (found sign) {
	old := len(s.window)
	for _, c := range text {
		s.add(c)
	}
	for _, p := range phrases {
		if bytes.Contains(s.window[max(0, old-len(p.text)+1):], []byte(p.text)) {
			found |= p.sign
		}
	}
	s.window = append(s.window[:0], s.window[max(0, len(s.window)-overlap):]...)
	if found&damagedUpload != 0 {
		found &^= damagedDownload
	}
	return found
}

func (s *scanner) add(c byte) {
	switch {
	case c == '\x1b', s.inColor:
		s.inColor = c == '\x1b' || c == '[' || c == ';' || c >= '0' && c <= '9'
		return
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
