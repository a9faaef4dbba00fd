package dnscheck

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func addresses(list string) (all []netip.Addr) {
	for address := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParseAddr(address))
	}
	return all
}

// systemSays makes the system's resolver give these addresses, or deny the name if there are none.
func (r *testResolver) systemSays(list string) {
	r.system = func(context.Context, string, string) ([]netip.Addr, error) {
		if list == "" {
			return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
		}
		return addresses(list), nil
	}
}

func withSystemServer(t *testing.T, server *forwarder, more string) *testResolver {
	return newResolver(t, Config{ResolvConf: writeFile(t, "nameserver "+server.addr+"\n"+more)})
}

func TestSystemGivesTheAddresses(t *testing.T) {
	server := forward(t, always(good))
	r := withSystemServer(t, server, "")
	r.systemSays("2001:db8::1 2001:db8::2 ::ffff:192.0.2.7")
	a := r.Lookup(t.Context(), site)
	want(t, a, "[2001:db8::1 192.0.2.7 2001:db8::2]")
	if a.Source != inspect.SourceSystem || a.Pinned() || a.Took == 0 || server.names() != nil {
		t.Errorf("got %+v, and queries for %q", a, server.names())
	}
	r.systemSays("192.0.2.8")
	want(t, r.Lookup(t.Context(), site), brief(a))
	r.wait(shortLife)
	want(t, r.Lookup(t.Context(), site), "[192.0.2.8]")
}

func TestSystemFailures(t *testing.T) {
	for text, err := range map[string]error{
		"no_such_name":                      &net.DNSError{IsNotFound: true},
		"no_address":                        nil,
		"resolver_silent":                   &net.DNSError{IsTimeout: true},
		"resolver_error server misbehaving": &net.DNSError{Err: "server misbehaving", Name: site},
		"resolver_error odd ?":              errors.New("odd\n\x1b"),
	} {
		r := newResolver(t, Config{})
		r.system = func(context.Context, string, string) ([]netip.Addr, error) { return nil, err }
		want(t, r.Lookup(t.Context(), site), text)
	}
}

func TestTrace(t *testing.T) {
	chain := always("@ CNAME b.test.", "b.test. A 192.0.2.1", soa)
	dangling := func(q *query) { q.fail(dns.RcodeNameError, "@ CNAME gone.test.") }
	for name, c := range map[string]struct {
		system string
		behave func(*query)
		want   string
		traced bool
	}{
		"same address":            {"192.0.2.1", chain, "[b.test] [192.0.2.1]", true},
		"a pool that rotates":     {"192.0.2.2", chain, "[b.test] [192.0.2.2]", true},
		"both deny":               {"", dangling, "[gone.test] no_such_name", true},
		"the name has no address": {"", always(), "no_address", true},
		"split DNS":               {"10.1.0.4", chain, "[10.1.0.4]", false},
		"only the system knows":   {"10.1.0.4", dangling, "[10.1.0.4]", false},
		"only the system denies":  {"", chain, "no_such_name", false},
		"the server fails":        {"", func(q *query) { q.fail(dns.RcodeRefused) }, "no_such_name", false},
	} {
		t.Run(name, func(t *testing.T) {
			server := forward(t, c.behave)
			r := withSystemServer(t, server, "")
			r.systemSays(c.system)
			a := r.Trace(t.Context(), r.Lookup(t.Context(), site))
			want(t, a, c.want)
			if a.Source != inspect.SourceSystem || a.Took == 0 || (a.Resolver == server.addr) != c.traced {
				t.Errorf("got %+v", a)
			}
		})
	}
}

func TestTraceIsCachedUntilTheAddressesChange(t *testing.T) {
	server := forward(t, always(good))
	r := withSystemServer(t, server, "")
	for _, step := range []struct {
		system  string
		queries int
	}{{"192.0.2.1", 1}, {"192.0.2.1 192.0.2.2", 1}, {"192.0.2.3", 2}} {
		r.systemSays(step.system)
		if a := r.Trace(t.Context(), r.Fresh(t.Context(), site)); a.TTL != 30 || len(server.names()) != step.queries {
			t.Errorf("for %s: TTL %d after %d queries", step.system, a.TTL, len(server.names()))
		}
	}
}

func TestTraceFindsTheCatchAll(t *testing.T) {
	r := withSystemServer(t, forward(t, func(q *query) {
		if under(q.name, "corp.test") {
			q.answer("@ A 10.0.0.80")
		} else {
			q.fail(dns.RcodeNameError)
		}
	}), "search corp.test")
	r.systemSays("10.0.0.80")
	if a := r.Trace(t.Context(), r.Lookup(t.Context(), blob)); a.SearchDomain != "corp.test" {
		t.Errorf("got %+v", a)
	}
}

func TestTraceGoesPastADeadServer(t *testing.T) {
	live := forward(t, always(good))
	r := withSystemServer(t, forward(t, func(*query) {}), "nameserver "+live.addr)
	r.pace.trace = time.Second
	r.systemSays("192.0.2.1")
	if a := r.Trace(t.Context(), r.Lookup(t.Context(), site)); a.Resolver != live.addr {
		t.Errorf("got %+v", a)
	}
}

func TestTraceWithNoServers(t *testing.T) {
	r := newResolver(t, Config{})
	r.systemSays("192.0.2.1")
	want(t, r.Trace(t.Context(), r.Lookup(t.Context(), site)), "[192.0.2.1]")
}

// Go's real resolver, asking a forwarder that mixes name servers' addresses into the answer as WSL's does.
func TestStraysThatGoAcceptsAreDroppedOnceTraced(t *testing.T) {
	server := forward(t, always("ns1.test. A 127.0.0.53", "@ A 127.0.0.2", "ns2.test. A 127.0.0.2"))
	r := withSystemServer(t, server, "")
	goResolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.addr)
	}}
	r.system = func(ctx context.Context, network, host string) ([]netip.Addr, error) {
		return goResolver.LookupNetIP(ctx, network, host+".")
	}
	a := r.Trace(t.Context(), r.Lookup(t.Context(), site))
	if len(a.Addresses) != 2 {
		t.Skipf("this Go's resolver no longer accepts strays: %s", brief(a))
	}
	if found := CrossCheck(a); len(found) != 1 || found[0].Fate != inspect.Unknown || found[0].Evidence.Address != "127.0.0.53" {
		t.Errorf("got %+v", found)
	}
	want(t, r.Lookup(t.Context(), site), "[127.0.0.2]")
	r.wait(2 * traceLife)
	want(t, r.Lookup(t.Context(), site), "[127.0.0.2]")
}
