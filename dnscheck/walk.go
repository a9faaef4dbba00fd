package dnscheck

import (
	"math"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// chainLimit is as many CNAME hops as the common resolvers follow.
const chainLimit = 16

// A walk follows a name through the records of one or more replies. It does no I/O.
type walk struct {
	qtype uint16
	// names holds the name that was asked for and then each hop, in canonical form.
	names  []string
	ttl    uint32
	answer Answer
}

func newWalk(name string, qtype uint16) *walk {
	return &walk{qtype: qtype, names: []string{dns.CanonicalName(name)}, ttl: math.MaxInt32}
}

func (w *walk) end() string { return w.names[len(w.names)-1] }

func (w *walk) question() dns.Question {
	return dns.Question{Name: w.end(), Qtype: w.qtype, Qclass: dns.ClassINET}
}

// read takes in the reply to w.question, whose records may be in any order.
// It reports false if the chain has grown and its new end must be asked for.
func (w *walk) read(reply *dns.Msg) (finished bool) {
	before := len(w.names)
	if !w.followAliases(reply.Answer) {
		return true
	}
	w.takeAddresses(reply.Answer)
	w.noteStrays(reply.Answer)
	switch {
	case len(w.answer.Addresses) > 0:
		w.answer.TTL = int(w.ttl)
	case reply.Rcode == dns.RcodeNameError:
		w.fail(inspect.CauseNoSuchName, "")
	case len(w.names) == before || deniesData(reply, w.end()):
		w.fail(inspect.CauseNoAddress, "")
	default:
		return false
	}
	return true
}

func (w *walk) fail(cause inspect.Cause, detail string) {
	w.answer.Failure, w.answer.Detail = cause, detail
}

// followAliases extends the chain as far as the records lead. It reports false if it has no end.
func (w *walk) followAliases(records []dns.RR) bool {
	for {
		i := slices.IndexFunc(records, func(rr dns.RR) bool {
			alias, ok := rr.(*dns.CNAME)
			return ok && alias.Target != "" && owner(rr) == w.end()
		})
		if i < 0 {
			return true
		}
		target := dns.CanonicalName(records[i].(*dns.CNAME).Target)
		switch {
		case slices.Contains(w.names, target):
			w.fail(inspect.CauseResolverError, "a CNAME loop")
			w.answer.Diagnosis.Reason = inspect.ReasonAliasLoop
			return false
		case len(w.names) > chainLimit:
			w.fail(inspect.CauseResolverError, "too many CNAME hops")
			w.answer.Diagnosis.Reason = inspect.ReasonAliasLoop
			return false
		}
		w.names = append(w.names, target)
		w.answer.Chain = append(w.answer.Chain, target)
		w.shortenTTL(records[i])
	}
}

// takeAddresses takes those of the chain's end. Some forwarders put them under
// an earlier name of the chain instead, which is as good.
func (w *walk) takeAddresses(records []dns.RR) {
	for _, name := range slices.Backward(w.names) {
		for _, rr := range records {
			if addr, ok := address(rr); ok && rr.Header().Rrtype == w.qtype && owner(rr) == name {
				w.answer.Addresses = appendNew(w.answer.Addresses, addressLimit, addr)
				w.shortenTTL(rr)
			}
		}
		if len(w.answer.Addresses) > 0 {
			w.answer.Addresses = slices.Clip(w.answer.Addresses)
			return
		}
	}
}

// noteStrays lists the addresses and aliases of names off the chain. Records of
// other types, such as signatures, cannot send a client astray.
func (w *walk) noteStrays(records []dns.RR) {
	for _, rr := range records {
		if slices.Contains(w.names, owner(rr)) {
			continue
		}
		var value string
		if alias, ok := rr.(*dns.CNAME); ok && alias.Target != "" {
			value = display(alias.Target)
		} else if addr, ok := address(rr); ok {
			value = addr.String()
			w.answer.strayAddresses = appendNew(w.answer.strayAddresses, addressLimit, addr)
		} else {
			continue
		}
		w.answer.Strays = appendNew(w.answer.Strays, strayLimit, strayText(owner(rr), rr.Header().Rrtype, value))
	}
}

// shortenTTL counts a TTL with its top bit set as zero (RFC 2181, section 8).
func (w *walk) shortenTTL(rr dns.RR) {
	if ttl := rr.Header().Ttl; ttl > math.MaxInt32 {
		w.ttl = 0
	} else {
		w.ttl = min(w.ttl, ttl)
	}
}

// deniesData reports whether the zone of name has said that it holds no such record (RFC 2308, section 2.2).
func deniesData(reply *dns.Msg, name string) bool {
	return slices.ContainsFunc(reply.Ns, func(rr dns.RR) bool {
		return rr.Header().Rrtype == dns.TypeSOA && dns.IsSubDomain(owner(rr), name)
	})
}

func owner(rr dns.RR) string { return dns.CanonicalName(rr.Header().Name) }

func address(rr dns.RR) (addr netip.Addr, ok bool) {
	switch rr := rr.(type) {
	case *dns.A:
		addr, ok = netip.AddrFromSlice(rr.A)
	case *dns.AAAA:
		addr, ok = netip.AddrFromSlice(rr.AAAA)
	}
	return addr.Unmap(), ok && rr.Header().Class == dns.ClassINET
}

func strayText(name string, rrtype uint16, value string) string {
	return display(name) + " " + dns.Type(rrtype).String() + " " + value
}
