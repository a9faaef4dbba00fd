package steer

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

// flightSize holds a usual hello, or a server's whole answer to one.
const flightSize = 8 << 10

var flights = sync.Pool{New: func() any { return new([flightSize]byte) }}

// A candidate is one connection towards a target. It belongs to one goroutine
// at a time, except that listen owns first and err until spoke closes.
type candidate struct {
	address netip.Addr       // zero behind a parent
	answer  *dnscheck.Answer // where address came from
	// remembered marks an address that verified of late, and that the resolver no longer gives.
	remembered bool
	// small marks a connection with small TCP segments.
	small bool
	// doubtsVerdict marks one that needs a new probe of its address.
	doubtsVerdict bool

	conn      dial.Conn
	connected bool
	err       error
	// first holds the server's first bytes, which the client has not seen.
	first []byte
	spoke chan struct{}

	// probe is the verdict that a tunnel waits for, and seen the one that the candidate has.
	probe *probe.Probe
	seen  *inspect.Sighting
	// secured is a handshake of our own that may carry requests.
	secured *tls.Conn
}

func candidatesOf(answer *dnscheck.Answer) []*candidate {
	candidates := make([]*candidate, len(answer.Addresses))
	for i, address := range answer.Addresses {
		candidates[i] = &candidate{address: address, answer: answer}
	}
	return candidates
}

// again returns a new candidate for c's address.
func (c *candidate) again() *candidate {
	return &candidate{address: c.address, answer: c.answer, remembered: c.remembered}
}

// needsProof reports whether only a certificate that verifies in full can show that the address is the target's.
func (c *candidate) needsProof() bool {
	return c.remembered || c.answer != nil && c.answer.Source == inspect.SourceReference
}

// listen reads the server's first bytes in the background, and then calls heard.
func (c *candidate) listen(heard func()) {
	c.spoke = make(chan struct{})
	go func() {
		if len(c.first) == 0 {
			c.readFirst()
		}
		heard()
		close(c.spoke)
	}()
}

func (c *candidate) readFirst() {
	buffer := flights.Get().(*[flightSize]byte)
	defer flights.Put(buffer)
	n, err := c.conn.Read(buffer[:])
	c.first = slices.Clone(buffer[:n])
	if n == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.err = err
	}
}

// listening reports whether the server has neither spoken nor failed yet.
func (c *candidate) listening() bool { return c.spoke != nil && !task.Closed(c.spoke) }

// stopListening takes the connection back from listen, with or without bytes.
func (c *candidate) stopListening() {
	if c.listening() {
		c.conn.SetReadDeadline(time.Unix(1, 0))
		<-c.spoke
		c.conn.SetReadDeadline(time.Time{})
	}
}

// answers waits for the server's answer to the hello, and reports whether it goes on with the handshake.
func (c *candidate) answers(ctx context.Context) bool {
	select {
	case <-c.spoke:
		return c.symptom().Cause == ""
	case <-ctx.Done():
		return false
	}
}

// awaitVerdict waits for the server's answer, and briefly for the probe's.
func (c *candidate) awaitVerdict(ctx context.Context) {
	if c.answers(ctx) {
		c.seen = c.probe.Hold(ctx)
	}
}

// symptom says how the candidate failed before any certificate mattered. It is zero if it did not.
func (c *candidate) symptom() inspect.Symptom {
	switch {
	case c.listening():
		return inspect.Symptom{Cause: inspect.CauseSilent}
	case c.err != nil:
		return dial.SymptomOf(c.err, c.connected)
	case len(c.first) > 0 && c.spoke != nil:
		return tlswire.ReadGreeting(c.first).Refusal
	case c.spoke != nil:
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	return inspect.Symptom{}
}

func (c *candidate) misleads() bool { return probe.Contact{Seen: c.seen}.Misleads() }

func (c *candidate) wrongName() bool { return c.seen != nil && c.seen.WrongName }

func (c *candidate) contact() probe.Contact {
	return probe.Contact{Address: c.address, Answer: c.answer, Symptom: c.symptom(), Seen: c.seen, FromGateway: dial.GatewayFault(c.err)}
}

func contactsOf(candidates ...*candidate) []probe.Contact {
	contacts := make([]probe.Contact, len(candidates))
	for i, c := range candidates {
		contacts[i] = c.contact()
	}
	return contacts
}

func (c *candidate) close() {
	c.stopListening() // Or our own close would pass for the server's fault.
	if c.secured != nil {
		c.secured.Close()
	} else if c.conn.Conn != nil {
		c.conn.Close()
	}
}
