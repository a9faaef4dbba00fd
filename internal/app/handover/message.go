// Package handover carries the records of a "run" to a "serve", so that a fleet
// counts each fault once, with what it did to the build.
//
// A handover is one POST to the proxy listener. Its body is a head and then
// entries, each a JSON object on a line of its own.
package handover

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

const (
	path    = "/tlsmedic/v1/runs"
	version = 1

	// bodyLimit and entryLimit fit some hundreds of hosts, since each takes a few entries.
	bodyLimit  = 1 << 20
	entryLimit = 2000
	// recordLimit bounds what the entries may stand for.
	recordLimit = 100_000
)

var errTooLarge = fmt.Errorf("a handover holds at most %d MiB, %d entries and %d records", bodyLimit>>20, entryLimit, recordLimit)

// A Message is what one run has to tell.
type Message struct {
	head    head
	entries []entry
}

type head struct {
	Version int        `json:"version"`
	Run     report.Run `json:"run"`
	// Sent lets the receiver correct for the sender's clock.
	Sent time.Time `json:"sent"`
	// Elsewhere tells a parent that another collector has this run's records.
	Elsewhere bool `json:"counted_elsewhere,omitempty"`
}

// An entry holds one record, which stands for Count that are alike.
// A handshake has their mean duration, and a transfer the sum of their bytes.
type entry struct {
	Finding   *inspect.Finding   `json:"finding,omitempty"`
	Handshake *inspect.Handshake `json:"handshake,omitempty"`
	Transfer  *inspect.Transfer  `json:"transfer,omitempty"`
	Count     int                `json:"count"`
}

// NewMessage puts the latest failures first and healthy traffic last, since a message that is too large loses its end.
func NewMessage(run report.Run, records *Tally) Message {
	var failures, others []entry
	for _, e := range slices.Backward(records.findings) {
		if e.Finding.Severity == inspect.Error {
			failures = append(failures, *e)
		} else {
			others = append(others, *e)
		}
	}
	return Message{head{Version: version, Run: run}, slices.Concat(failures, others, records.entries())}
}

// Cost returns about how much memory m holds while it is sent: its entries, their text, and the body.
func (m Message) Cost() int64 {
	const entryCost = 1 << 10
	body, _ := m.encode(time.Time{})
	return int64(entryCost*len(m.entries) + 2*cap(body))
}

// elsewhere returns the message for a parent that is not the collector.
func (m Message) elsewhere() Message {
	m.head.Elsewhere, m.entries = true, nil
	return m
}

// encode writes as many entries as the limits allow, and reports whether that was all.
func (m Message) encode(now time.Time) (body []byte, whole bool) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	m.head.Sent = now
	_ = encoder.Encode(m.head) // Only a year past 9999 cannot be encoded, and then nothing is written.
	records := 0
	for i, e := range m.entries {
		size := out.Len()
		_ = encoder.Encode(e)
		records += e.Count
		if i == entryLimit || records > recordLimit || out.Len() > bodyLimit {
			return out.Bytes()[:size], false
		}
	}
	return out.Bytes(), true
}

// decode reads a message whose content is still to be checked. Its errors quote none of it.
func decode(body []byte) (Message, error) {
	var m Message
	decoder := json.NewDecoder(bytes.NewReader(body))
	if err := decoder.Decode(&m.head); err != nil {
		return m, errors.New("the body is not a handover")
	}
	if m.head.Version != version {
		return m, fmt.Errorf("this tlsmedic takes handovers of version %d only", version)
	}
	for records := 0; ; {
		var e entry
		switch err := decoder.Decode(&e); {
		case errors.Is(err, io.EOF):
			return m, nil
		case err != nil, e.Count < 1:
			return m, fmt.Errorf("entry %d is malformed", len(m.entries)+1)
		case len(m.entries) == entryLimit, e.Count > recordLimit-records:
			return m, errTooLarge
		}
		m.entries, records = append(m.entries, e), records+e.Count
	}
}

// records returns those that the entries stand for.
func (m Message) records() []inspect.Record {
	var all []inspect.Record
	for _, e := range m.entries {
		switch {
		case e.Finding != nil:
			all = append(all, slices.Repeat([]inspect.Record{*e.Finding}, e.Count)...)
		case e.Handshake != nil:
			all = append(all, slices.Repeat([]inspect.Record{*e.Handshake}, e.Count)...)
		case e.Transfer != nil:
			first, rest, n := *e.Transfer, *e.Transfer, int64(e.Count)
			rest.Sent, rest.Received = first.Sent/n, first.Received/n
			first.Sent, first.Received = rest.Sent+first.Sent%n, rest.Received+first.Received%n
			all = append(append(all, first), slices.Repeat([]inspect.Record{rest}, e.Count-1)...)
		}
	}
	return all
}
