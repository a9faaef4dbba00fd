package dnscheck

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A pace holds the client's timers.
type pace struct {
	// lookup and trace bound a whole look-up. A client's own timeout is often 10 s,
	// and must leave room for a second opinion and a handshake.
	lookup, trace time.Duration
	// resend is how long one attempt waits for its reply: longer than a
	// resolver with a cold cache usually needs.
	resend time.Duration
	// pause comes between a refusal and the next attempt.
	pause time.Duration
	// grace is how long IPv4 addresses wait for the IPv6 ones (RFC 8305, section 3).
	grace time.Duration
	// patience is the wait the other way round. It allows for two resends, since
	// IPv6 addresses alone are of no use on many machines.
	patience time.Duration
}

func defaultPace() pace {
	return pace{
		lookup:   4 * time.Second,
		trace:    time.Second,
		resend:   700 * time.Millisecond,
		pause:    50 * time.Millisecond,
		grace:    100 * time.Millisecond,
		patience: 2 * time.Second,
	}
}

// A client asks one DNS server. Every context that it is given has a deadline.
type client struct {
	server string
	pace   pace
	// unchecked asks the server not to validate DNSSEC.
	unchecked bool
}

// search tries host under each suffix until one has an address. If none has,
// it returns the failure that says most.
func (c client) search(ctx context.Context, host string, suffixes []string) Answer {
	host, absolute := strings.CutSuffix(host, ".")
	result, best := Answer{Failure: inspect.CauseNoSuchName}, 0
	for _, suffix := range suffixes {
		name := dns.Fqdn(host + "." + suffix)
		if _, ok := dns.IsDomainName(name); !ok {
			continue // too long with this suffix
		}
		answer := c.resolve(ctx, name)
		if weight(answer, suffix) > best {
			result, best = answer, weight(answer, suffix)
		}
		if answer.Failure == "" {
			result.SearchDomain = suffix
		}
		if answer.Failure == "" || answer.Failure == inspect.CauseResolverSilent {
			break
		}
	}
	result.Host, result.absolute, result.Resolver = host, absolute, c.server
	for i, hop := range result.Chain {
		result.Chain[i] = display(hop)
	}
	return result
}

// weight ranks the outcomes of a search by how much they say about the host.
func weight(a Answer, suffix string) int {
	switch {
	case a.Failure == "":
		return 4
	case suffix == "" && len(a.Chain) > 0:
		return 3 // the name exists, and its chain breaks off
	case !a.denied():
		return 2 // the name may exist
	case suffix == "":
		return 1
	}
	return 0
}

// resolve asks for both families at once, and does not let a lost or broken one hold up the other.
func (c client) resolve(ctx context.Context, name string) Answer {
	ctx4, stop4 := context.WithCancel(ctx)
	defer stop4()
	ctx6, stop6 := context.WithCancel(ctx)
	defer stop6()

	var v4, v6 Answer
	done4, done6 := make(chan struct{}), make(chan struct{})
	go func() { defer close(done4); v4 = c.follow(ctx4, name, dns.TypeA) }()
	go func() { defer close(done6); v6 = c.follow(ctx6, name, dns.TypeAAAA) }()

	select {
	case <-done4:
		if v4.Failure == "" || v4.Failure == inspect.CauseNoSuchName {
			defer time.AfterFunc(c.pace.grace, stop6).Stop()
		}
	case <-done6:
		if v6.Failure == "" {
			defer time.AfterFunc(c.pace.patience, stop4).Stop()
		}
	}
	<-done4
	<-done6
	return merge(v4, v6)
}

// merge puts IPv4 first: where it is missing it fails at once, whereas broken IPv6 is often silent.
// If neither family has an address, IPv4's failure counts, since many forwarders mishandle AAAA.
func merge(v4, v6 Answer) Answer {
	answer, other := v4, v6
	if v4.Failure != "" && v6.Failure == "" {
		answer, other = v6, v4
	}
	if other.Failure == "" {
		answer.Addresses = interleave(slices.Concat(v4.Addresses, v6.Addresses))
		answer.TTL = min(v4.TTL, v6.TTL)
	}
	answer.partial = other.Failure != "" && !other.denied()
	answer.addStrays(other)
	// A name server may share an address with the host.
	answer.strayAddresses = slices.DeleteFunc(answer.strayAddresses, func(addr netip.Addr) bool {
		return slices.Contains(answer.Addresses, addr)
	})
	return answer
}

// follow asks for one family's addresses, and goes on where a forwarder leaves the chain unfinished.
func (c client) follow(ctx context.Context, name string, qtype uint16) Answer {
	w := newWalk(name, qtype)
	for {
		reply, trouble := c.ask(ctx, w.question())
		w.answer.addStrays(trouble)
		if reply == nil || trouble.Diagnosis.Reason != inspect.ReasonResolverRefuses {
			w.answer.Diagnosis, w.answer.rcode = trouble.Diagnosis, trouble.rcode
		}
		if reply == nil {
			w.fail(trouble.Failure, trouble.Detail)
			return w.answer
		}
		if finished := w.read(reply); finished {
			return w.answer
		}
	}
}

// display returns a name from a reply as records hold it.
func display(name string) string {
	if name != "." {
		name = dns.CanonicalName(name)
		name = name[:len(name)-1]
	}
	return sanitize.Text(name)
}
