// Package report is the model of what the proxy saw, host by host, and what
// follows from it. A [Collector] gathers records into a [Report], and [Compare]
// compares two. Below it, render writes one, and history keeps records on disk.
package report

import (
	"cmp"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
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
	// Runs says who saw it, oldest first.
	Runs []Run `json:"runs,omitempty"`
	// ByAgent and ByLabel add up the runs, if there are several. They have the worst first.
	ByAgent []Group `json:"by_agent,omitempty"`
	ByLabel []Group `json:"by_label,omitempty"`
	// ByFault says whom each fault has fallen on. Direct holds a daemon's own clients, which are no agents where there are runs.
	ByFault []Spread `json:"by_fault,omitempty"`
	Direct  []Group  `json:"direct_clients,omitempty"`
	// Hosts is in order of name and port, with "other" last.
	Hosts    []Host   `json:"hosts"`
	Timeline Timeline `json:"timeline,omitzero"`
}

// Seen spans the times of some records.
type Seen struct {
	First time.Time `json:"first_seen,omitzero"`
	Last  time.Time `json:"last_seen,omitzero"`
}

// Note widens s to hold t. It takes times in any order, since processes that share a history interleave.
func (s *Seen) Note(t time.Time) {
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

// cover widens s to hold other.
func (s *Seen) cover(other Seen) {
	s.Note(other.First)
	s.Note(other.Last)
}

// A Host is what was seen of one host and port.
type Host struct {
	inspect.Target
	Health Health `json:"health"`
	// Recovered is since when a host that failed has been working again.
	Recovered time.Time `json:"recovered_since,omitzero"`
	Seen
	Handshakes map[inspect.Result]int `json:"handshakes"`
	// Outlived counts those of the failed handshakes whose commands passed all the same.
	Outlived int `json:"outlived_handshakes,omitempty"`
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
	// Dropped counts the downloads that clients left half-way.
	Dropped int `json:"dropped_downloads,omitempty"`
	// Plain counts requests and connections that were not TLS.
	Plain       int          `json:"plain,omitempty"`
	Credentials []Credential `json:"credentials,omitempty"`
	// Minted counts the calls that issued a credential, by kind.
	Minted map[string]int `json:"minting_calls,omitempty"`
	// Holds gives the health of each host that is counted in this row, if it is "other".
	Holds map[string]Health `json:"holds,omitempty"`
	// Partial says that there were more addresses, issuers, credentials or held hosts than are listed.
	Partial bool `json:"partial,omitempty"`
}

// OtherName stands for the hosts that did not fit. Its port is 0, which no real host has.
const OtherName = "other"

// IsOther reports whether h is the row of the hosts that did not fit.
func (h Host) IsOther() bool { return h.Host == OtherName && h.Port == 0 }

// Latency sums up durations, in milliseconds.
type Latency struct {
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// A Finding stands for the faults of one kind and cause at one address. Its text
// and evidence are those of the worst.
type Finding struct {
	Kind       inspect.Kind       `json:"kind"`
	Severity   inspect.Severity   `json:"severity"`
	Confidence inspect.Confidence `json:"confidence"`
	Count      int                `json:"count"`
	Healed     int                `json:"healed"`
	Summary    string             `json:"summary"`
	Advice     string             `json:"advice"`
	// Command starts on the advice, in a shell of the system that saw the fault.
	Command string `json:"command,omitempty"`
	// Agents names those that met it, where a report covers more than its own machine.
	Agents []string `json:"agents,omitempty"`
	Seen
	// About is the host that the text speaks of. It is set only under "other".
	About    string           `json:"about,omitempty"`
	Evidence inspect.Evidence `json:"evidence"`
}

// A FindingKey is what the faults of one finding have in common.
type FindingKey struct {
	Kind    inspect.Kind
	Address string
	Cause   inspect.Cause
	Reason  inspect.Reason
}

// fits reports whether two keys are of one finding. Not every fault is followed by experiments, so one with no reason fits any.
func (s FindingKey) fits(other FindingKey) bool {
	if s.Reason == "" || other.Reason == "" {
		s.Reason = other.Reason
	}
	return s == other
}

// Key leaves out the cause of a broken transfer, which is only the way in which it showed.
func (f *Finding) Key() FindingKey {
	s := FindingKey{Kind: f.Kind, Address: f.Evidence.Address, Reason: f.Evidence.Reason}
	if !f.brokeTransfer() {
		s.Cause = f.Evidence.Cause
	}
	return s
}

func (f *Finding) brokeTransfer() bool {
	return f.Kind == inspect.BadRecordMAC || f.Kind == inspect.ConnectionLost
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

// ID tells a credential from others.
func (c Credential) ID() string { return c.Scheme + " " + c.Fingerprint }

// String adds the call that probably minted it.
func (c Credential) String() string {
	text := c.ID()
	if c.MintedBy.Call != "" {
		text += ", probably minted by the " + c.MintedBy.Call + " call to " + c.MintedBy.Host + " at " + words.Stamp(c.MintedBy.Time)
	}
	return text
}

// byName orders hosts by name and port, with "other" last.
func byName(a, b Host) int {
	switch {
	case a.IsOther() == b.IsOther():
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
	case a.IsOther():
		return 1
	}
	return -1
}

// Period names the day once where it can.
func (s Seen) Period() string {
	switch {
	case words.Stamp(s.First) == words.Stamp(s.Last):
		return words.Stamp(s.Last)
	case words.Date(s.First) == words.Date(s.Last):
		return s.First.UTC().Format(time.DateTime) + " to " + s.Last.UTC().Format("15:04:05 UTC")
	}
	return s.First.UTC().Format(time.DateTime) + " to " + words.Stamp(s.Last)
}
