package lab

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// ttl is the lifetime of every record, in seconds.
const ttl = 30

// A DNS is a scripted resolver on UDP and TCP.
type DNS struct {
	Addr string

	mu      sync.Mutex
	zone    map[string][]Answer
	queries map[string]int
	tamper  func(reply *dns.Msg, network string) bool
}

// An Answer is what a name resolves to: CNAME hops, then IPv4 and IPv6 addresses.
type Answer struct {
	Chain []string
	IPs   []string
}

// At returns an answer with no CNAME.
func At(ips ...string) Answer { return Answer{IPs: ips} }

// NewDNS starts another resolver, which knows no name yet.
func (l *Lab) NewDNS() *DNS {
	tcp, udp := listenBoth()
	d := &DNS{Addr: tcp.Addr().String(), zone: map[string][]Answer{}, queries: map[string]int{}}
	for _, server := range []*dns.Server{{Listener: tcp}, {PacketConn: udp}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = dns.HandlerFunc(d.serve), func() { close(started) }
		go server.ActivateAndServe() //nolint:errcheck // It ends with Shutdown.
		<-started
		l.onClose(func() { _ = server.Shutdown() })
	}
	return d
}

// listenBoth finds a port that is free for both TCP and UDP.
func listenBoth() (net.Listener, net.PacketConn) {
	for {
		udp := must(net.ListenPacket("udp", "127.0.0.1:0"))
		if tcp, err := net.Listen("tcp", udp.LocalAddr().String()); err == nil {
			return tcp, udp
		}
		udp.Close()
	}
}

// Set gives name, or each name under "*.domain", its answers. Successive A queries get them in turn, round and round.
func (d *DNS) Set(name string, answers ...Answer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.zone[dns.CanonicalName(name)] = answers
	delete(d.queries, dns.CanonicalName(name))
}

// Tamper lets edit change each reply, or drop it by returning false. The network is "udp" or "tcp".
func (d *DNS) Tamper(edit func(reply *dns.Msg, network string) (send bool)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tamper = edit
}

// Queries returns how many A queries asked for name since it was last set.
func (d *DNS) Queries(name string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queries[dns.CanonicalName(name)]
}

func (d *DNS) serve(w dns.ResponseWriter, query *dns.Msg) {
	d.mu.Lock()
	defer d.mu.Unlock()
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable, reply.Compress = true, true
	question := query.Question[0]
	name := dns.CanonicalName(question.Name)
	answers := d.zone[name]
	if _, domain, _ := strings.Cut(name, "."); answers == nil {
		answers = d.zone["*."+domain]
	}
	if len(answers) == 0 {
		reply.Rcode = dns.RcodeNameError
	} else {
		reply.Answer = answers[d.queries[name]%len(answers)].records(question)
	}
	if question.Qtype == dns.TypeA {
		d.queries[name]++
	}
	if d.tamper == nil || d.tamper(reply, w.LocalAddr().Network()) {
		_ = w.WriteMsg(reply) // A client that left needs no reply.
	}
}

func (a Answer) records(question dns.Question) (records []dns.RR) {
	owner := question.Name
	header := func(kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: owner, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
	}
	for _, hop := range a.Chain {
		records = append(records, &dns.CNAME{Hdr: header(dns.TypeCNAME), Target: dns.Fqdn(hop)})
		owner = dns.Fqdn(hop)
	}
	for _, text := range a.IPs {
		switch ip := netip.MustParseAddr(text); {
		case ip.Is4() && question.Qtype == dns.TypeA:
			records = append(records, &dns.A{Hdr: header(dns.TypeA), A: ip.AsSlice()})
		case ip.Is6() && question.Qtype == dns.TypeAAAA:
			records = append(records, &dns.AAAA{Hdr: header(dns.TypeAAAA), AAAA: ip.AsSlice()})
		}
	}
	return records
}

// first asks, over the wire, for the first IPv4 address of host.
func (d *DNS) first(ctx context.Context, host string) (netip.Addr, error) {
	reply, err := dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(host), dns.TypeA), d.Addr)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, record := range reply.Answer {
		if a, ok := record.(*dns.A); ok {
			return netip.ParseAddr(a.A.String())
		}
	}
	return netip.Addr{}, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}
