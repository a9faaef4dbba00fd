// Package dnscheck holds tlsmedic's knowledge of DNS. A [Resolver] gives a
// name's addresses together with the evidence of how the name led to them, and
// pure functions such as [CrossCheck] turn that evidence into faults.
//
// DNS only explains: a certificate decides whether an address is the right one.
package dnscheck

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// addressLimit is far more addresses than a client would try, and bounds the size of the cache.
	addressLimit = 128
	// strayLimit is enough stray records to recognise the forwarder that sends them.
	strayLimit = 8
)

// An Answer is what a look-up found. Its slices are shared with the cache: copy them before changing them.
type Answer struct {
	Host string
	// Addresses are in the resolver's order, with IPv4 and IPv6 taking turns.
	Addresses []netip.Addr
	inspect.Provenance
	// Strays are records that the reply should not have held, as "name TYPE value".
	Strays []string
	// Failure says why there are no Addresses, and is empty if there are some. Detail adds to it.
	Failure inspect.Cause
	Detail  string
	// Diagnosis says what is behind a Failure or a slow answer, if that is known.
	Diagnosis inspect.Diagnosis
	// Withheld marks the failure of a reference resolver that was not asked, because the name is local.
	Withheld bool
	// Took is how long the query took. Of all the callers that get one query's
	// answer, only the first sees it, so that one can time and cross-check it.
	Took time.Duration

	// rcode is the response code of a server that failed.
	rcode int
	// absolute marks a name that was asked for with a final dot.
	absolute bool
	// hostsLines holds the hosts file's line for each address.
	hostsLines []int
	// strayAddresses are the addresses in stray records, less those that are also on the chain.
	strayAddresses []netip.Addr
	// wrongQuestion marks Strays that include a reply to another question.
	wrongQuestion bool
	// partial marks an answer for which one address family went unanswered.
	partial bool
	// tracedFor holds, in a trace, the system's addresses that it was made to explain.
	tracedFor []netip.Addr
}

// Pinned reports whether the user fixed the addresses, with an IP literal or in the hosts file.
func (a Answer) Pinned() bool {
	return a.Source == inspect.SourceLiteral || a.Source == inspect.SourceHostsFile
}

// ProvenanceOf is Provenance for one of the Addresses. The two differ where the
// hosts file names the host on several lines.
func (a Answer) ProvenanceOf(addr netip.Addr) inspect.Provenance {
	p := a.Provenance
	if i := slices.Index(a.Addresses, addr); i >= 0 && i < len(a.hostsLines) {
		p.HostsLine = a.hostsLines[i]
	}
	return p
}

// Name returns the name as it was asked for: Host, with its final dot if it had one.
func (a Answer) Name() string {
	if a.absolute {
		return a.Host + "."
	}
	return a.Host
}

// answerFor returns an empty answer for a normalised name, which may have a final dot.
func answerFor(name string, from inspect.Provenance) Answer {
	host, absolute := strings.CutSuffix(name, ".")
	return Answer{Host: host, absolute: absolute, Provenance: from}
}

// denied reports whether a resolver said that there is no address, as opposed to failing to say.
func (a Answer) denied() bool {
	return a.Failure == inspect.CauseNoSuchName || a.Failure == inspect.CauseNoAddress
}

// addStrays takes over the strays of another reply to the same look-up.
func (a *Answer) addStrays(other Answer) {
	a.Strays = appendNew(a.Strays, strayLimit, other.Strays...)
	a.strayAddresses = appendNew(a.strayAddresses, addressLimit, other.strayAddresses...)
	a.wrongQuestion = a.wrongQuestion || other.wrongQuestion
}

// appendNew appends the items that list lacks, while it is shorter than limit.
func appendNew[T comparable](list []T, limit int, items ...T) []T {
	for _, item := range items {
		if len(list) < limit && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// interleave lets the families take turns, starting with that of the first
// address, so that a broken family costs one attempt (RFC 8305, section 4).
func interleave(addresses []netip.Addr) []netip.Addr {
	var first, second, mixed []netip.Addr
	for _, addr := range addresses {
		addr = addr.Unmap()
		if len(first) == 0 || addr.Is4() == first[0].Is4() {
			first = append(first, addr)
		} else {
			second = append(second, addr)
		}
	}
	for i := range max(len(first), len(second)) {
		for _, family := range [][]netip.Addr{first, second} {
			if i < len(family) {
				mixed = appendNew(mixed, addressLimit, family[i])
			}
		}
	}
	return slices.Clip(mixed)
}
