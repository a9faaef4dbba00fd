package probe

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

// This file turns what became of a connection into records: a handshake's result, and findings with their evidence.

// traceLimit bounds the cross-checks under way, so that a flood of names is no flood of queries.
const traceLimit = 64

// A Diagnoser is safe for concurrent use.
type Diagnoser struct {
	Resolver *dnscheck.Resolver
	Prober   *Prober
	Tasks    *task.Group
	// ObserveOnly keeps what an experiment finds from changing how the proxy connects.
	ObserveOnly bool
	// pending counts the diagnoses of clients that may have left already.
	pending task.Counter

	tracing atomic.Int64
	setUp   sync.Once
	recent  *recent
}

// A Contact is one connection towards a target, and what came of it.
type Contact struct {
	Address netip.Addr       // zero behind a parent
	Answer  *dnscheck.Answer // where Address came from
	// Symptom is how it failed before any certificate mattered. It is zero if it did not.
	Symptom inspect.Symptom
	// Seen is nil if no certificate was.
	Seen *inspect.Sighting
	// FromGateway is the explanation, if a gateway has tried and failed.
	FromGateway *inspect.Fault
}

// CertificateFault returns what is wrong with the certificate, if that is known.
func (c Contact) CertificateFault() inspect.Kind {
	if c.Seen == nil {
		return ""
	}
	return c.Seen.Fault()
}

// Misleads reports whether another address may have a better certificate. An unknown issuer is the client's to judge.
func (c Contact) Misleads() bool {
	fault := c.CertificateFault()
	return fault == inspect.WrongCertificate || fault == inspect.ExpiredCertificate
}

// AddressText spells an address for a record, in which none is "".
func AddressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

// FaultOf describes a contact that failed, and so stopped its client.
// It may take a moment, since it gathers the evidence from DNS.
func (d *Diagnoser) FaultOf(path dial.Path, c Contact) inspect.Fault {
	if c.FromGateway != nil {
		return *c.FromGateway
	}
	found := inspect.Fault{Kind: inspect.HandshakeFailed}
	e := &found.Evidence
	if c.Symptom.Cause == "" && c.CertificateFault() != "" {
		found.Kind, e.Certificate, e.Detail, e.ServedService = c.Seen.Fault(), c.Seen.Certificate, c.Seen.Detail, c.Seen.Service
		e.Diagnosis = c.Seen.Diagnosis
		if c.Seen.WrongName {
			e.Diagnosis = inspect.Diagnosis{} // That is about the chain.
		}
	} else {
		c.Symptom.Describe(e)
	}
	if c.Symptom.Damaged() {
		found.Kind = inspect.BadRecordMAC
	}

	e.Address, e.ExpectedService = AddressText(c.Address), string(cloud.OfHost(path.Target.Host))
	if c.Answer != nil {
		// The last client's fault deserves its evidence even during a shutdown.
		traced := d.Resolver.Trace(context.Background(), *c.Answer)
		e.Provenance, e.Strays = traced.ProvenanceOf(c.Address), traced.Strays
		e.Diagnosis = cmp.Or(dnscheck.Filtered(e.Provenance, c.Address), e.Diagnosis)
	}
	if found.Kind == inspect.WrongCertificate {
		e.Neighbour = d.Resolver.Neighbour(c.Address, path.Target.Host)
	}
	return found
}

// Later runs a diagnosis off the client's path. A drain waits for it.
func (d *Diagnoser) Later(diagnose func()) {
	done := d.Expect()
	d.Tasks.Go(func() {
		defer done()
		diagnose()
	})
}

// Expect says that a fault may yet be reported. A drain waits until done has been called.
func (d *Diagnoser) Expect() (done func()) {
	d.pending.Add(1)
	return d.pending.Done
}

// Wait returns when no diagnosis is under way or expected, or ctx has ended.
func (d *Diagnoser) Wait(ctx context.Context) { d.pending.Wait(ctx) }

// Report completes a finding, emits it and returns it.
func (d *Diagnoser) Report(path dial.Path, f inspect.Fault) inspect.Fault {
	if e := &f.Evidence; path.Parent == nil && (f.Kind == inspect.BadRecordMAC || e.Reason == inspect.ReasonPathMTU) {
		e.Interface = d.interfaceTo(e.Address)
	}
	f = Complete(path, f)
	path.Emit(f)
	return f
}

// Complete adds the time and the path to a fault.
func Complete(path dial.Path, f inspect.Fault) inspect.Fault {
	f.Target = path.Target
	if f.Time.IsZero() {
		f.Time = time.Now()
	}
	if f.Kind == inspect.ExpiredCertificate {
		f.Evidence.Clock = f.Time.UTC()
	}
	path.Describe(&f.Evidence)
	return f
}

// CrossCheck has a new answer checked off the client's path.
func (d *Diagnoser) CrossCheck(path dial.Path, answer dnscheck.Answer) {
	if d.tracing.Load() >= traceLimit {
		return
	}
	d.tracing.Add(1)
	start := d.Tasks.Go
	if answer.Took >= time.Second { // Its client may be about to give up, and the verdict must say why.
		start = d.Later
	}
	start(func() {
		defer d.tracing.Add(-1)
		for _, found := range dnscheck.CrossCheck(d.Resolver.Trace(d.Tasks.Context(), answer)) {
			d.Report(path, found)
		}
	})
}
