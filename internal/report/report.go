// Package report gathers the proxy's records by host, and presents them as a
// verdict, as text, JSON, Markdown or HTML, and as the difference of two runs.
package report

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Version is that of the JSON format. Adding a field does not change it.
const Version = 1

// A Report is what was seen, host by host. docs/reports.md describes its JSON.
type Report struct {
	Version int `json:"version"`
	Seen
	// KeyID names the key behind the fingerprints of credentials.
	KeyID    string    `json:"key_id,omitempty"`
	Patterns []Pattern `json:"patterns,omitempty"`
	// Notices counts, by reason, the clients that the proxy turned away and its own troubles.
	Notices map[string]int `json:"notices,omitempty"`
	// Hosts is in order of name and port, with "other" last.
	Hosts    []Host   `json:"hosts"`
	Timeline Timeline `json:"timeline,omitzero"`
}

// Seen spans the times of some records.
type Seen struct {
	First time.Time `json:"first_seen,omitzero"`
	Last  time.Time `json:"last_seen,omitzero"`
}

// note takes times in any order, since processes that share a history interleave.
func (s *Seen) note(t time.Time) {
	if t.IsZero() {
		return
	}
	if s.First.IsZero() || t.Before(s.First) {
		s.First = t.UTC()
	}
	if t.After(s.Last) {
		s.Last = t.UTC()
	}
}

func (s *Seen) widen(other Seen) {
	s.note(other.First)
	s.note(other.Last)
}

// A Host is what was seen of one host and port.
type Host struct {
	inspect.Target
	Health Health `json:"health"`
	Seen
	Handshakes map[inspect.Result]int `json:"handshakes"`
	// Findings has the worst first.
	Findings    []Finding `json:"findings"`
	Intercepted bool      `json:"intercepted,omitempty"`
	// Session is the latest. A failed handshake's counts only until one succeeds.
	inspect.Session
	Addresses []string `json:"addresses,omitempty"`
	Issuers   []string `json:"issuers,omitempty"`
	// Latency is that of the handshakes that succeeded.
	Latency  Latency `json:"handshake_ms,omitzero"`
	Sent     int64   `json:"bytes_sent"`
	Received int64   `json:"bytes_received"`
	// Plain counts requests and connections that were not TLS.
	Plain       int          `json:"plain,omitempty"`
	Credentials []Credential `json:"credentials,omitempty"`
	// Minted counts the calls that issued a credential, by kind.
	Minted map[string]int `json:"minting_calls,omitempty"`
	// Partial says that there were more addresses, issuers or credentials than are listed.
	Partial bool `json:"partial,omitempty"`
}

// otherName stands for the hosts that did not fit. Its port is 0, which no real host has.
const otherName = "other"

func (h Host) isOther() bool { return h.Host == otherName && h.Port == 0 }

// name leaves out the port where it is the usual one.
func name(t inspect.Target) string {
	if t.Port == 443 || t.Port == 0 {
		return t.Host
	}
	return t.HostPort()
}

// Latency sums up durations, in milliseconds.
type Latency struct {
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// A Finding stands for the faults of one kind at one address. Its text and
// evidence are those of the worst.
type Finding struct {
	Kind       inspect.Kind       `json:"kind"`
	Severity   inspect.Severity   `json:"severity"`
	Confidence inspect.Confidence `json:"confidence"`
	Count      int                `json:"count"`
	Healed     int                `json:"healed"`
	Summary    string             `json:"summary"`
	Advice     string             `json:"advice"`
	Seen
	// About is the host that the text speaks of. It is set only under "other".
	About    string           `json:"about,omitempty"`
	Evidence inspect.Evidence `json:"evidence"`
}

// A Credential is one secret that was presented to a host, known by its keyed fingerprint.
type Credential struct {
	Scheme      string `json:"scheme"`
	Fingerprint string `json:"fingerprint"`
	Count       int    `json:"count"`
	Seen
	// MintedBy is inferred from the order of calls, since replies are never read.
	MintedBy Mint `json:"probably_minted_by,omitzero"`
}

// A Mint is a call that issued a credential.
type Mint struct {
	Call string    `json:"call"`
	Host string    `json:"host"`
	Time time.Time `json:"time"`
}
