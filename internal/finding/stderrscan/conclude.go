package stderrscan

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
	"github.com/tlsmedic/tlsmedic/internal/finding/machine"
)

// traceTime bounds the wait for DNS evidence, most of which the resolver has at hand.
const traceTime = time.Second

// A Conclusion is what one run of the command comes to.
type Conclusion struct {
	// Findings holds the faults that the proxy could not report by itself.
	Findings []inspect.Finding
	// Varies says that a host served both a right certificate and a wrong one, as when DNS rotates.
	Varies bool
	// Complained says that the command told of a fault that the proxy could heal.
	Complained bool

	run evidence
}

// Conclude judges the run that has ended, and starts afresh.
func (t *Tracker) Conclude(failed bool) Conclusion {
	t.mu.Lock()
	run := t.run
	t.run, t.scanner = evidence{}, scanner{}
	t.mu.Unlock()
	run.failed, run.ended = failed, time.Now()
	run.explained, run.transient = run.explained || run.narrow, run.transient || run.narrow
	if t.Deaf {
		run.spoke = run.ended
	}

	ctx, cancel := context.WithTimeout(context.Background(), traceTime)
	defer cancel()
	var findings []inspect.Finding
	for i, charged := range run.charges() {
		if tunnel := run.tunnels[i]; charged.cause != "" && !tunnel.End.Reported {
			found := run.finding(tunnel, charged)
			answer, address := t.recall(ctx, tunnel)
			found.Evidence.Provenance = answer.ProvenanceOf(address)
			findings = append(findings, found)
		}
	}
	if failed && !run.interrupted && !run.explained && !run.transient && !run.varies && len(findings) == 0 {
		findings = t.publicPaths(ctx, &run)
	}
	for i, found := range findings {
		findings[i] = explain.Finding(found)
	}
	return Conclusion{Findings: findings, Varies: run.varies, Complained: run.said&(damage|cutShort|wrongName) != 0, run: run}
}

// recall returns the answer that led to a tunnel's address. It is empty behind a parent proxy.
func (t *Tracker) recall(ctx context.Context, tunnel inspect.Transfer) (dnscheck.Answer, netip.Addr) {
	address, err := netip.ParseAddr(tunnel.Address)
	if err != nil || t.Resolver == nil {
		return dnscheck.Answer{}, address
	}
	return t.Resolver.Recall(ctx, tunnel.Host), address
}

// publicPaths finds the hosts that have a private endpoint, and were reached at their public one. A tunnel hides the 403 that often follows.
func (t *Tracker) publicPaths(ctx context.Context, run *evidence) (findings []inspect.Finding) {
	seen := map[inspect.Target]bool{}
	for _, tunnel := range slices.Backward(run.tunnels) {
		if seen[tunnel.Target] {
			continue
		}
		seen[tunnel.Target] = true
		found, ok := dnscheck.PublicPath(t.recall(ctx, tunnel))
		if !ok || tunnel.Received >= leastDownload { // A download shows that the public endpoint is open.
			continue
		}
		found.Time, found.Target, found.Client = tunnel.Time, tunnel.Target, tunnel.Client
		if run.said&forbidden != 0 {
			found.Severity = inspect.Error
		} else {
			found.Evidence.Detail = ""
		}
		findings = append(findings, found)
	}
	return findings
}

// Revise returns one of the proxy's own findings of the run in the light of how the command ended.
func (c Conclusion) Revise(f inspect.Finding) inspect.Finding {
	run, unused := &c.run, f.Severity == inspect.Info && f.Kind == inspect.HandshakeFailed && f.Evidence.Cause == inspect.CauseNoRequest
	switch {
	case !run.failed:
		return f
	case f.Kind == inspect.ConnectionLost && f.Severity == inspect.Warning && f.Outcome == "" && Transient(f):
		f.Severity = inspect.Error // A tunnel could only suspect that the download broke off.
	case f.Evidence.Reason == inspect.ReasonPathMTU && f.Severity == inspect.Info:
		f.Severity = inspect.Error // The tunnel was not idle after all.
	case f.Evidence.Reason == inspect.ReasonClientDistrusts && !unused:
	case unused && run.said&refusedServer != 0:
		f.Severity = inspect.Error // Node refuses a certificate by leaving without a word.
	case unused && run.last(f.Time) && !run.explained && !run.interrupted && len(c.Findings) == 0:
		f.Severity = inspect.Warning
	default:
		return f
	}
	if f.Evidence.Reason == inspect.ReasonClientDistrusts {
		f.Evidence.Observed = machine.TrustVariables(os.Getenv) // The command has this process's environment.
	}
	return explain.Finding(f)
}

func rate(t inspect.Transfer) string {
	return explain.Bytes(int64(float64(t.Received)/t.End.Age.Seconds())) + "/s"
}
