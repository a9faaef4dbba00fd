package proxy

import (
	"context"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
)

// A failure is a target that could not be reached, diagnosed and not yet reported.
type failure struct {
	finding inspect.Finding
	result  inspect.Result
}

func (f *failure) Error() string { return string(f.finding.Kind) }

// finding diagnoses a leg that is not sound, as an error that the client met.
// It may take a moment, since it gathers the evidence from DNS.
func (r *route) finding(l *leg) inspect.Finding {
	found := inspect.Finding{Kind: inspect.HandshakeFailed, Severity: inspect.Error, Confidence: inspect.Confirmed}
	e := &found.Evidence
	if symptom := l.symptom(); symptom.Cause == "" && l.certificateFault() != "" {
		found.Kind, e.Certificate, e.Detail, e.ServedService = l.seen.Fault(), l.seen.Certificate, l.seen.Detail, l.seen.Service
	} else if e.Cause, e.Detail, e.Direction = symptom.Cause, symptom.Detail, symptom.Direction; symptom.Damaged() {
		found.Kind = inspect.BadRecordMAC
	}
	if found.Kind == inspect.ExpiredCertificate {
		e.Clock = time.Now().UTC()
	}

	e.Address, e.ExpectedService = l.addressText(), string(cloud.OfHost(r.target.Host))
	if l.answer != nil {
		// Not r.ctx: the last client's fault deserves its evidence even during a shutdown.
		traced := r.config.Resolver.Trace(context.Background(), *l.answer)
		e.Provenance, e.Strays = traced.ProvenanceOf(l.address), traced.Strays
	}
	if found.Kind == inspect.WrongCertificate {
		e.Neighbour = r.config.Resolver.Neighbour(l.address, r.target.Host)
	}
	return found
}

// heal marks a finding as one that the client was spared.
func heal(f *inspect.Finding, remedy inspect.Remedy, better netip.Addr) {
	f.Severity, f.Outcome, f.Evidence.Remedy = inspect.Warning, inspect.Healed, remedy
	if remedy == inspect.RemedyOtherAddress {
		f.Evidence.BetterAddress = better.String()
	}
}

// blame says why a finding was not healed.
func (r *route) blame(f *inspect.Finding, obstacle inspect.Obstacle) {
	switch f.Evidence.Obstacle = obstacle; obstacle {
	case inspect.ObstacleObserveOnly, "":
	case inspect.ObstacleNoBetterAddress:
		f.Outcome = inspect.Failed
	case inspect.ObstacleWouldGoPublic:
		f.Outcome, f.Evidence.BetterAddress = inspect.Unsafe, r.withheld.String()
	default:
		f.Outcome = inspect.Unsafe
	}
}

// reportHealed reports the legs that winner stood in for.
func (r *route) reportHealed(winner *leg, losers ...*leg) {
	for _, l := range losers {
		found, remedy := r.finding(l), inspect.RemedyOtherAddress
		if l.address == winner.address {
			remedy = inspect.RemedyReconnect
		}
		if found.Kind == inspect.HandshakeFailed && found.Evidence.Cause == "" { // It answered, but too late.
			found.Evidence.Cause = inspect.CauseSilent
		}
		heal(&found, remedy, winner.address)
		r.report(found)
	}
}

// culprits returns the legs of a finished search that deserve a finding: the first, and others with a bad certificate.
func (s *search) culprits() []*leg {
	legs := []*leg{s.first}
	for _, l := range s.failed {
		if l.address != s.first.address && l.misleads() {
			legs = append(legs, l)
		}
	}
	return legs
}

// conclude records a search that found a better leg than the first.
func (s *search) conclude(winner *leg) {
	if winner != nil && winner != s.first {
		culprits := s.culprits()
		s.memory.learn(s.target, winner, culprits...)
		s.spawn(func() { s.reportHealed(winner, culprits...) })
	}
}

// report completes a finding, emits it and returns it.
func (r *route) report(f inspect.Finding) inspect.Finding {
	f = r.complete(f)
	r.emit(f)
	return f
}

// complete adds the time, the target and the text to a finding.
func (r *route) complete(f inspect.Finding) inspect.Finding {
	if f.Target = r.target; f.Time.IsZero() {
		f.Time = time.Now()
	}
	if r.parent != nil {
		f.Evidence.Parent = parent.Target(r.parent).HostPort()
	}
	return explain.Finding(f)
}

// resultOf returns the handshake result that goes with an unhealed finding.
func resultOf(f inspect.Finding) inspect.Result {
	switch f.Kind {
	case inspect.WrongCertificate:
		return inspect.ResultWrongCertificate
	case inspect.ExpiredCertificate:
		return inspect.ResultExpired
	case inspect.UntrustedCertificate, inspect.IncompleteChain:
		return inspect.ResultUntrusted
	}
	switch f.Evidence.Cause {
	case inspect.CauseSilent:
		return inspect.ResultTimeout
	case inspect.CauseServerAlert, inspect.CauseNotTLS:
		return inspect.ResultAlert
	case inspect.CauseClientAlert:
		return inspect.ResultClientRejected
	}
	return inspect.ResultReset
}

// suspectLargeHello turns a failed post-quantum handshake into [inspect.LargeHelloDropped] if a small hello
// gets through, and a large one still does not: the server may just have come back.
func (r *route) suspectLargeHello(f *inspect.Finding, address netip.Addr, spec inspect.Probe, alone bool) {
	cause := f.Evidence.Cause
	dropped := cause == inspect.CauseReset || cause == inspect.CauseCut || cause == inspect.CauseSilent
	if !dropped || !spec.PostQuantum || picks(r.config.NoProbe, r.target) {
		return
	}
	small, began := spec, time.Now()
	small.PostQuantum = false
	if r.answers(address, small, holdLimit) && !r.answers(address, spec, min(holdLimit, 2*time.Since(began)+connectStagger)) {
		f.Kind = inspect.LargeHelloDropped
		if alone {
			f.Confidence = inspect.Probable
		}
	}
}

// answers reports whether address shows a certificate within a time.
func (r *route) answers(address netip.Addr, spec inspect.Probe, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	l := &leg{address: address}
	r.shakeHands(ctx, l, spec)
	l.close()
	return l.seen != nil
}
