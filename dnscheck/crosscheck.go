package dnscheck

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// CrossCheck returns what is suspect in an answer: a chain that ends in another
// cloud service than the host's, stray records, and a wait for a dead server. Like [Failure] and
// [PublicPath] it leaves a fault's Time and Target to the caller.
func CrossCheck(a Answer) []inspect.Fault {
	var faults []inspect.Fault
	if _, served := cloud.OfChain(a.Chain); !cloud.OfHost(a.Host).MayLeadTo(served) {
		faults = append(faults, mismatch(a, served))
	}
	if len(a.Strays) > 0 {
		faults = append(faults, strays(a))
	}
	if a.Diagnosis.Reason == inspect.ReasonDeadFirstResolver && a.Failure == "" && a.Took >= slowLookup {
		f := a.fault(inspect.DNSFailure, inspect.Unknown)
		f.Evidence.Cause, f.Evidence.Diagnosis, f.Evidence.Took = inspect.CauseResolverSilent, a.Diagnosis, a.Took
		faults = append(faults, f)
	}
	return faults
}

func mismatch(a Answer, served cloud.Service) inspect.Fault {
	f := a.fault(inspect.DNSServiceMismatch, inspect.Unknown)
	f.Evidence.ServedService = string(served)
	if len(a.Addresses) > 0 {
		f.Evidence.Address = a.Addresses[0].String()
	}
	if a.Source == inspect.SourceSystem {
		f.Inferred = true // the chain is from a second query
	}
	return f
}

func strays(a Answer) inspect.Fault {
	f := a.fault(inspect.DNSStrayRecord, inspect.Unknown)
	if a.wrongQuestion {
		f.Evidence.Cause = inspect.CauseWrongQuestion
	}
	// Only the system's resolver can have been taken in.
	if i := slices.IndexFunc(a.Addresses, func(addr netip.Addr) bool { return slices.Contains(a.strayAddresses, addr) }); i >= 0 {
		f.Evidence.Address = a.Addresses[i].String()
	} else if a.Source == inspect.SourceSystem && a.Failure == "" {
		f.Fate = inspect.WentOn
	}
	return f
}

// Failure returns the fault for an answer with no address: private_link if the
// name led into a private-link zone that has no record for it, else dns_failure.
// The system's resolver hides the chain, so pass its answers through [Resolver.Trace] first.
func Failure(a Answer) inspect.Fault {
	f := a.fault(inspect.DNSFailure, inspect.Stopped)
	if a.Failure == inspect.CauseNoDescriptors {
		f.Kind, f.Evidence = inspect.HandshakeFailed, inspect.Evidence{Cause: inspect.CauseNoDescriptors}
		return f
	}
	f.Evidence.Cause, f.Evidence.Detail, f.Evidence.Diagnosis = a.Failure, a.Detail, a.Diagnosis
	end := a.Host
	if len(a.Chain) > 0 {
		end = a.Chain[len(a.Chain)-1]
	}
	if privateLink(end) && a.denied() {
		f.Kind = inspect.PrivateLink
		if len(a.Chain) == 0 {
			f.Inferred = true // the name may just be mistyped
		}
	}
	return f
}

// PublicPath returns the fault to record if addr answers 403. It reports true
// if the host has a private endpoint, and DNS led past it to the public one.
// That alone is normal outside the private network.
func PublicPath(a Answer, addr netip.Addr) (inspect.Fault, bool) {
	i := slices.IndexFunc(a.Chain, ownEndpoint)
	if i < 0 || !addr.IsValid() {
		return inspect.Fault{}, false
	}
	// Behind a zero-trust client every address looks private, but the chain still shows the way.
	if hop, _ := cloud.OfChain(a.Chain[i:]); Private(addr) && (hop == "" || privateLink(hop)) {
		return inspect.Fault{}, false
	}
	f := a.fault(inspect.PrivateLink, inspect.Unknown)
	f.Inferred = true // a 403 may also mean a missing role
	f.Evidence.Cause, f.Evidence.Status, f.Evidence.Address = inspect.CausePublicPath, http.StatusForbidden, addr.String()
	return f, true
}

// ownEndpoint reports whether a hop shows that the host has a private endpoint.
func ownEndpoint(hop string) bool {
	private, ok := cloud.ParsePrivate(hop)
	return ok && !private.Shared
}

func privateLink(name string) bool {
	_, ok := cloud.ParsePrivate(name)
	return ok
}

func (a Answer) fault(kind inspect.Kind, fate inspect.Fate) inspect.Fault {
	return inspect.Fault{
		Kind: kind, Fate: fate,
		Evidence: inspect.Evidence{ExpectedService: string(cloud.OfHost(a.Host)), Provenance: a.Provenance, Strays: a.Strays},
	}
}
