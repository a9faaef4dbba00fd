package catalog

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// A Sign is a set of things that a command has complained of. None counts without something on the wire.
type Sign uint

// The signs.
const (
	DamagedDownload Sign = 1 << iota
	DamagedUpload
	StreamReset
	GoAway
	CutShort
	// CutUpload is a write to a connection that was gone.
	CutUpload
	// BrokeOff is a transfer's failure, told with no cause.
	BrokeOff
	TimedOut
	NoConnection
	Forbidden
	BadRequest
	RefusedServer
	WrongName
	Renegotiation
	// OwnProxy is a failure to reach a proxy, which may be another than tlsmedic.
	OwnProxy
	// ServerDown, RateLimited and WebPage are replies, which a tunnel hides.
	ServerDown
	RateLimited
	WebPage
	// OwnTrouble explains a dropped download with no help from the network.
	OwnTrouble
	// StateLost, LockLeft and UpdateLeft are a deploy tool's own signs that it must not just be run again.
	StateLost
	LockLeft
	UpdateLeft

	Damage = DamagedDownload | DamagedUpload
	// Broken is any transfer that began and did not end.
	Broken = Damage | StreamReset | GoAway | CutShort | CutUpload | BrokeOff | TimedOut
	// Network is whatever the network may cause.
	Network = Broken | NoConnection | RefusedServer | WrongName | Renegotiation
	// BadReply is any reply that arrived whole, and was of no use.
	BadReply = ServerDown | RateLimited | WebPage
)

// phrases are in lower case, with spaces for underscores. A server's alert comes first, since it holds the client's own words too.
var phrases = []struct {
	text string
	sign Sign
}{
	{"remote error: tls: bad record mac", DamagedUpload}, // Go
	{"alert bad record mac", DamagedUpload},              // OpenSSL
	{"fatal alert: bad record mac", DamagedUpload},       // Java
	{"fatal alert: badrecordmac", DamagedUpload},         // rustls

	{"bad record mac", DamagedDownload},              // Go, OpenSSL, Node
	{"record layer failure", DamagedDownload},        // OpenSSL 3.2, as in the AWS CLI
	{"decryption has failed", DamagedDownload},       // GnuTLS
	{"tag mismatch!", DamagedDownload},               // Java. Parsers of XML use the words too.
	{"exception: tag mismatch", DamagedDownload},     // Java 21
	{": tag mismatch ->", DamagedDownload},           // Maven on Java 21
	{"> tag mismatch", DamagedDownload},              // Gradle on Java 21
	{"decryption operation failed", DamagedDownload}, // .NET
	{"sec e decrypt failure", DamagedDownload},       // Schannel
	{"sec e message altered", DamagedDownload},
	{"cannot decrypt peer's message", DamagedDownload}, // rustls

	{"was not closed cleanly", StreamReset}, // curl and git
	{"http/2 stream", StreamReset},
	{"stream error", StreamReset}, // Go, Node and hyper
	{"rst stream", StreamReset},   // Java and gRPC
	{"goaway", GoAway},

	{"unexpected eof", CutShort},
	{"early eof", CutShort},       // git
	{"transfer closed", CutShort}, // curl
	{"bytes missing", CutShort},   // curl 8.6
	{"empty reply", CutShort},     // curl
	{"incompleteread", CutShort},  // Python
	{"remotedisconnected", CutShort},
	{"premature", CutShort}, // Java, Node and .NET
	{"connection reset", CutShort},
	{"connection may have been reset", CutShort},
	{"econnreset", CutShort},
	{"socket hang up", CutShort},
	{"other side closed", CutShort}, // Node's fetch
	{"forcibly closed", CutShort},   // Windows
	{`": eof`, CutShort},            // Go
	{"broken pipe", CutShort},

	{"write: broken pipe", CutUpload}, // Go
	{"write: connection reset", CutUpload},
	{"use of closed network connection", CutUpload},

	{"typeerror: terminated", BrokeOff}, // Node's fetch
	{"fetch failed", BrokeOff},
	{"error reading a body", BrokeOff}, // Deno
	{"error sending request", BrokeOff},
	{"curl error 56", BrokeOff},    // Composer
	{"response was nil", BrokeOff}, // Terraform's azurerm backend

	{"timed out after", TimedOut}, // curl
	{"too slow", TimedOut},        // curl and git
	{"read timed out", TimedOut},  // Python and Java
	{"read timeout", TimedOut},
	{"operation timed out", TimedOut},
	{"connection timed out", TimedOut},
	{"client.timeout", TimedOut}, // Go
	{"i/o timeout", TimedOut},
	{"handshake timeout", TimedOut},
	{"timeout awaiting response", TimedOut},
	{"client connection lost", TimedOut},
	{"etimedout", TimedOut}, // Node
	// Go's words for any deadline count only where they are of a request: Helm says them of a pod that never starts.
	{`": context deadline exceeded`, TimedOut},
	{"original error: context deadline exceeded", TimedOut}, // Azure's SDK

	{"connection refused", NoConnection},
	{"econnrefused", NoConnection},
	{"failed to connect", NoConnection},
	{"could not resolve", NoConnection},
	{"no such host", NoConnection},
	{"server misbehaving", NoConnection},
	{"getaddrinfo", NoConnection},
	{"is unreachable", NoConnection},
	{"no route to host", NoConnection},
	{"failed to establish", NoConnection}, // Python
	{"tunnel", NoConnection},              // Most clients, of a CONNECT that was refused
	{"handshake", NoConnection},
	{"dns failure", NoConnection}, // Those that show the proxy's reason
	{"private link:", NoConnection},
	{"proxyconnect", OwnProxy},            // Go
	{"could not resolve proxy", OwnProxy}, // curl and git

	{"502 bad gateway", ServerDown},
	{"503 service unavailable", ServerDown},
	{"503 service temporarily unavailable", ServerDown}, // nginx
	{"504 gateway time", ServerDown},
	{"returned error: 502", ServerDown}, // curl and git
	{"returned error: 503", ServerDown},
	{"returned error: 504", ServerDown},
	{"returned error: 429", RateLimited},
	{"429 too many requests", RateLimited},
	{"rate limit exceeded", RateLimited},                              // GitHub, whose status is 403
	{"toomanyrequests", RateLimited},                                  // Container registries
	{"invalid character '<' looking for beginning of value", WebPage}, // Go
	{"unexpected token '<'", WebPage},                                 // Node
	{"unexpected token < in json", WebPage},

	{"error: 403", Forbidden},
	{"=403", Forbidden},
	{"forbidden", Forbidden},
	{"authorizationfailure", Forbidden},
	{"error: 400", BadRequest},
	{"400 bad request", BadRequest},

	{"certificate", RefusedServer},
	{" cert ", RefusedServer},
	{"alpn", RefusedServer},                        // gRPC
	{"tls: no renegotiation", Renegotiation},       // Go
	{"no subject alternative dns name", WrongName}, // Java
	{"match any of the subject alternative", WrongName},

	{"no space left", OwnTrouble},
	{"failure writing output", OwnTrouble}, // curl
	{"failed writing", OwnTrouble},
	{"maximum file size", OwnTrouble},
	{"context canceled", OwnTrouble},

	{"errored.tfstate", StateLost}, // Terraform and OpenTofu
	{"failed to persist state", StateLost},
	{"error releasing the state lock", LockLeft},
	{"error acquiring the state lock", LockLeft},
	{"pending operations", UpdateLeft}, // Pulumi
	{"failed to save snapshot", UpdateLeft},
	{"failed to save checkpoint", UpdateLeft},
	{"stack is currently locked", UpdateLeft},
	{"another update is currently in progress", UpdateLeft},
	{"there was a problem deleting the lock", UpdateLeft},
}

// dialled matches the ways in which clients say where they could not connect. Its groups are a host, and perhaps a port.
var dialled = regexp.MustCompile(`(?:dial tcp|lookup|enotfound|eai again|econnrefused|etimedout|could not resolve host:|failed to connect to|connect to|host=')` +
	` ?(localhost|[a-z0-9-]+(?:\.[a-z0-9-]+)+|\[[0-9a-f:]+])(?:(?::| port |', port=)(\d+))?[^a-z0-9.]`)

// lookedUp matches those that leave no doubt that a single label is a host.
var lookedUp = regexp.MustCompile(`(?:dial tcp: lookup|could not resolve proxy:) ([a-z0-9-]+(?:\.[a-z0-9-]+)*)()(?: on |:| $)`)

var dottedName = regexp.MustCompile(`[a-z0-9-]+(?:\.[a-z0-9-]+)+`)

const (
	// overlap is longer than any phrase, so that one split between writes is still found, with the host before it.
	overlap = 256
	// Past scanLimit bytes a stream is data and no log, and only the last tailSize bytes of each write are read.
	scanLimit = 8 << 20
	tailSize  = 2 << 10
)

// A Complaint is what one write of a command's told of.
type Complaint struct {
	Sign Sign
	// Hosts are those of the run that it names.
	Hosts []string
	// Dialled is where it says that it could not connect. The port may be 0.
	Dialled []inspect.Target
}

// A Scanner looks for the phrases in a stream, and keeps only its last few bytes.
type Scanner struct {
	window  []byte
	scanned int
	// inColor is set inside a terminal's escape sequence.
	inColor bool
}

// Scan returns what the phrases that end in text tell of. Known picks the hosts of the run.
func (s *Scanner) Scan(text []byte, known func(host string) bool) (c Complaint) {
	if s.scanned += len(text); s.scanned > scanLimit || bytes.IndexByte(text, 0) >= 0 {
		text = text[max(0, len(text)-tailSize):]
	}
	old := len(s.window)
	for _, b := range text {
		s.add(b)
	}
	for _, p := range phrases {
		if bytes.Contains(s.window[max(0, old-len(p.text)+1):], []byte(p.text)) {
			c.Sign |= p.sign
		}
	}
	if c.Sign&DamagedUpload != 0 {
		c.Sign &^= DamagedDownload
	}
	last := s.window[max(0, len(s.window)-4*tailSize):]
	for _, name := range dottedName.FindAll(last, -1) {
		if known(string(name)) && !slices.Contains(c.Hosts, string(name)) {
			c.Hosts = append(c.Hosts, string(name))
		}
	}
	if c.Sign&(NoConnection|TimedOut) != 0 {
		c.Dialled = dialledIn(last)
	}
	s.window = append(s.window[:0], s.window[max(0, len(s.window)-overlap):]...)
	return c
}

func dialledIn(text []byte) (targets []inspect.Target) {
	for _, match := range slices.Concat(dialled.FindAllSubmatch(text, -1), lookedUp.FindAllSubmatch(text, -1)) {
		host, err := hostname.Normalize(strings.Trim(string(match[1]), "[]"))
		port, _ := strconv.ParseUint(string(match[2]), 10, 16)
		if target := (inspect.Target{Host: host, Port: int(port)}); err == nil && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

func (s *Scanner) add(c byte) {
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
