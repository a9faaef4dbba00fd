package proxy

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
)

// A Checkup is what [Server.Check] saw of a target.
type Checkup struct {
	// Parent is the "host:port" of the parent proxy. Behind one there are no Answers, and one Trial with no address.
	Parent string
	// Answers holds the resolver's answer, and then the reference resolver's if there is one.
	Answers []dnscheck.Answer
	Trials  []Trial
}

// A Trial is a handshake with one address.
type Trial struct {
	Address netip.Addr
	// SecondOpinion marks an address that only the reference resolver gave.
	SecondOpinion bool
	// Seen is nil if no certificate was.
	Seen *inspect.Sighting
	Took time.Duration
	// Fault is empty if the handshake verified. Cause refines it where no certificate is at fault.
	Fault inspect.Kind
	Cause inspect.Cause
}

// Check looks target up afresh and shakes hands with every address, as the
// proxy would for a client. Observers get a handshake for each of the
// resolver's own addresses, and the findings.
func (s *Server) Check(ctx context.Context, target inspect.Target) Checkup {
	r := s.newRoute("https", target)
	var checkup Checkup
	legs := []*leg{{}}
	if r.parent != nil {
		checkup.Parent = parent.Target(r.parent).HostPort()
	} else {
		checkup.Answers, legs = r.checkDNS(ctx)
	}

	checkup.Trials = make([]Trial, len(legs))
	findings := make([]inspect.Finding, len(legs))
	var all errgroup.Group
	all.SetLimit(legLimit)
	for i, l := range legs {
		all.Go(func() error {
			checkup.Trials[i], findings[i] = r.try(ctx, l)
			return nil
		})
	}
	_ = all.Wait() // None returns an error.

	reachable := slices.ContainsFunc(legs, func(l *leg) bool { return l.conn != nil && !l.fromReference() })
	for i, trial := range checkup.Trials {
		if !trial.SecondOpinion {
			r.recordTrial(legs[i], trial, findings[i], reachable)
		}
	}
	return checkup
}

// checkDNS asks both resolvers, reports what is wrong with the first answer, and returns a leg for each address.
func (r *route) checkDNS(ctx context.Context) ([]dnscheck.Answer, []*leg) {
	answer := r.config.Resolver.Trace(ctx, r.config.Resolver.Fresh(ctx, r.target.Host))
	r.answer = &answer
	answers, legs := []dnscheck.Answer{answer}, legsOf(&answer)
	var opinion dnscheck.Answer
	if r.config.Reference != nil && answer.Source != inspect.SourceLiteral {
		opinion = r.config.Reference.Fresh(ctx, r.target.Host)
		answers = append(answers, opinion)
		legs = append(legs, slices.DeleteFunc(legsOf(&opinion), func(l *leg) bool { return slices.Contains(answer.Addresses, l.address) })...)
	}

	findings := dnscheck.CrossCheck(answer)
	if len(answer.Addresses) == 0 {
		findings = append(findings, withOpinion(dnscheck.Failure(answer), opinion))
		r.emit(inspect.Handshake{Time: time.Now(), Target: r.target, Result: inspect.ResultDNSFailed, Duration: time.Since(r.began)})
	}
	for _, found := range findings {
		r.report(found)
	}
	return answers, legs
}

// try returns the trial of l, and the finding that explains it if it has a fault.
func (r *route) try(ctx context.Context, l *leg) (Trial, inspect.Finding) {
	ctx, cancel := context.WithTimeout(ctx, probeBudget)
	defer cancel()
	spec := inspect.Probe{Name: r.target.Host, ALPN: []string{"h2", "http/1.1"}, PostQuantum: true}
	began := time.Now()
	r.shakeHands(ctx, l, spec)
	defer l.close()
	trial := Trial{Address: l.address, SecondOpinion: l.fromReference(), Seen: l.seen, Took: time.Since(began)}
	if l.certificateFault() == "" && (l.err == nil || l.seen != nil && l.seen.WantsClientCertificate) {
		return trial, inspect.Finding{}
	}
	found := r.finding(l)
	r.suspectLargeHello(&found, l.address, spec, true)
	trial.Fault, trial.Cause = found.Kind, found.Evidence.Cause
	return trial, found
}

func (r *route) recordTrial(l *leg, trial Trial, found inspect.Finding, reachable bool) {
	handshake := inspect.Handshake{Time: time.Now(), Target: r.target, Result: inspect.ResultOK, Address: l.addressText(), Duration: trial.Took}
	if trial.Seen != nil {
		handshake.Session = trial.Seen.Session
	}
	if trial.Fault != "" {
		if handshake.Result = resultOf(found); l.conn == nil {
			handshake.Result = inspect.ResultConnectFailed
		}
		// Clients move on from an address that takes no connection, and many machines have no IPv6.
		if l.conn == nil && reachable {
			if found.Severity = inspect.Warning; l.address.Is6() {
				found.Severity = inspect.Info
			}
		}
		r.report(found)
	}
	r.emit(handshake)
}
