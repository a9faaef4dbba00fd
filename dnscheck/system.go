package dnscheck

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// systemLimit lets the system wait out two dead servers, at 5 s each, and
	// reach a third, as it would for a client with no proxy.
	systemLimit = 15 * time.Second
	// traceLife keeps tracing from doubling the queries for a host whose addresses stay the same.
	traceLife = time.Minute
)

// askSystem gets addresses from the system, which alone knows about VPNs and split DNS.
func (r *Resolver) askSystem(ctx context.Context, name string) Answer {
	ctx, cancel := context.WithTimeout(ctx, systemLimit)
	defer cancel()
	addresses, err := r.system(ctx, "ip", name)
	answer := answerFor(name, r.provenance())
	answer.Addresses = r.dropStrays(name, interleave(addresses))
	if len(answer.Addresses) == 0 {
		answer.Failure, answer.Detail = systemFailure(cmp.Or(descriptorShortage(), err))
	}
	return answer
}

// dropStrays removes the addresses that a trace has shown to be stray, unless that leaves none.
// Go's own resolver accepts an address record whatever name it is for.
func (r *Resolver) dropStrays(host string, addresses []netip.Addr) []netip.Addr {
	trace := r.traces.last(host)
	kept := slices.DeleteFunc(slices.Clone(addresses), func(addr netip.Addr) bool {
		return slices.Contains(trace.strayAddresses, addr)
	})
	if len(kept) == 0 {
		return addresses
	}
	return slices.Clip(kept)
}

// descriptorShortage returns an error if the process lacks the two descriptors that a look-up needs.
// With only one, Go's resolver may lose the query for IPv4, and say "no such host".
func descriptorShortage() error {
	r, w, err := os.Pipe()
	if err == nil {
		r.Close()
		w.Close()
	} else if inspect.Classify(err).Cause == inspect.CauseNoDescriptors {
		return err
	}
	return nil
}

func systemFailure(err error) (inspect.Cause, string) {
	failure, ok := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return inspect.CauseNoAddress, ""
	case strings.Contains(err.Error(), syscall.EMFILE.Error()): // The text is all that Go's resolver keeps of an error.
		return inspect.CauseNoDescriptors, ""
	case errors.Is(err, context.DeadlineExceeded), ok && failure.IsTimeout:
		return inspect.CauseResolverSilent, ""
	case !ok:
		return inspect.CauseResolverError, sanitize.Error(err)
	case failure.IsNotFound:
		return inspect.CauseNoSuchName, ""
	}
	return inspect.CauseResolverError, sanitize.Text(failure.Err)
}

// Trace adds what the system's resolver does not tell to one of its answers: the
// server, the search domain, the chain, the TTL and any strays. It asks the
// system's DNS servers itself, for a second or two at most, so keep it off the hot path.
// It follows the rules of split DNS, and tells a public server no name that the system may have kept from it.
//
// It never changes Addresses. The answer comes back as it was if it is not the
// system's, or if the servers disagree with it.
func (r *Resolver) Trace(ctx context.Context, a Answer) Answer {
	if a.Source != inspect.SourceSystem || a.Resolver != "" || a.Failure == inspect.CauseNoDescriptors {
		return a
	}
	outdated := !overlap(r.traces.last(a.Name()).tracedFor, a.Addresses)
	trace, ok := r.traces.fetch(ctx, a.Name(), outdated, func(ctx context.Context) (Answer, time.Duration) {
		trace := r.trace(ctx, a)
		trace.tracedFor = a.Addresses
		if a.Failure != "" {
			return trace, shortLife
		}
		return trace, traceLife
	})
	// These two explain a failure that the trace did not share.
	if reason := trace.Diagnosis.Reason; reason == inspect.ReasonNoResolver && a.Failure != "" ||
		reason == inspect.ReasonDeadFirstResolver && a.Failure == inspect.CauseResolverSilent {
		a.Diagnosis = trace.Diagnosis
	}
	if !ok || !agree(a, trace) {
		return a
	}
	if len(r.dropStrays(a.Name(), a.Addresses)) < len(a.Addresses) {
		r.answers.forget(a.Name()) // the next look-up leaves them out
	}
	a.Provenance = trace.Provenance
	a.Source, a.Diagnosis = inspect.SourceSystem, trace.Diagnosis
	a.addStrays(trace)
	if a.Failure != "" {
		a.Failure, a.Detail = trace.Failure, trace.Detail
	}
	return a
}

// trace repeats the system's look-up of a, with the servers that the system uses for that name.
func (r *Resolver) trace(ctx context.Context, a Answer) Answer {
	conf := r.settings.get(r.now(), false)
	servers, suffixes := conf.route(a.Name())
	// Without resolv.conf, or beside it, the system may have ways to resolve that its settings do not show.
	hidden := conf.file == "" || r.nss.needed(a.Host)
	internal := slices.ContainsFunc(a.Addresses, Private) || localOnly(a.Host, conf.privateDomains())
	if len(servers) == 0 && !hidden {
		return Answer{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNoResolver, Observed: conf.file}}
	}
	if hidden && internal {
		servers = slices.DeleteFunc(slices.Clone(servers), publicServer)
	}
	trace := r.askInTurn(ctx, a.Name(), servers, suffixes)
	if a.Failure != "" && trace.Failure != "" && trace.Diagnosis.Reason == "" {
		trace.Diagnosis = r.experiment(ctx, trace, servers, suffixes)
	}
	return trace
}

// askInTurn gives each server a share of the time.
func (r *Resolver) askInTurn(ctx context.Context, name string, servers, suffixes []string) Answer {
	deadline := time.Now().Add(r.pace.trace)
	var first Answer
	var dead []string
	for i, server := range servers {
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(servers)-i))
		answer := client{server: server, pace: r.pace}.search(share, name, suffixes)
		cancel()
		if answer.Failure == "" && dead != nil {
			answer.Diagnosis = inspect.Diagnosis{Reason: inspect.ReasonDeadFirstResolver, Observed: strings.Join(dead, " and ")}
		}
		if answer.Failure == inspect.CauseResolverSilent && answer.Detail == "" && len(dead) == i {
			dead = append(dead, answer.Resolver)
		}
		if answer.Failure == "" || answer.denied() {
			return answer
		}
		if i == 0 {
			first = answer
		}
	}
	return first
}

// agree reports whether a trace can stand for the system's look-up. With split
// DNS the system asks another server, and the trace's chain would mislead.
func agree(system, trace Answer) bool {
	switch {
	case trace.Resolver == "":
		return false
	case system.Failure != "":
		return trace.Failure != "" && system.denied() == trace.denied()
	case overlap(system.Addresses, trace.Addresses), overlap(system.Addresses, trace.strayAddresses):
		return true
	}
	// Pools rotate, so other addresses of the same kind are no contradiction.
	return trace.Failure == "" && Private(system.Addresses[0]) == Private(trace.Addresses[0])
}

// overlap reports whether two lists share an address, or are both empty.
func overlap(a, b []netip.Addr) bool {
	return len(a)+len(b) == 0 || slices.ContainsFunc(a, func(addr netip.Addr) bool { return slices.Contains(b, addr) })
}
