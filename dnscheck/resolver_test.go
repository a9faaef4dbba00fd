package dnscheck

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// rotating gives each A query the next address.
func rotating(q *query) { q.answer(fmt.Sprintf("@ A 192.0.2.%d", q.nth)) }

func TestHowLongAnswersLast(t *testing.T) {
	for name, c := range map[string]struct {
		behave func(*query)
		life   time.Duration
	}{
		"the shortest TTL on the chain": {always("@ 10 CNAME b.test.", "b.test. 60 A 192.0.2.1", soa), 10 * time.Second},
		"the shorter family":            {always("@ 60 A 192.0.2.1", "@ 20 AAAA 2001:db8::1"), 20 * time.Second},
		"a long TTL":                    {always("@ 86400 A 192.0.2.1"), longestLife},
		"a TTL of zero":                 {always("@ 0 A 192.0.2.1"), 0},
		"a negative TTL":                {always("@ 4000000000 A 192.0.2.1"), 0},
		"a broken family":               {onlyA(func(q *query) { q.fail(dns.RcodeServerFailure) }), shortLife},
		"a failure":                     {func(q *query) { q.fail(dns.RcodeNameError) }, failureLife},
	} {
		t.Run(name, func(t *testing.T) {
			server := forward(t, c.behave)
			r := newResolver(t, Config{Server: server.addr})
			first := r.Lookup(t.Context(), site)
			if c.life > 0 {
				r.wait(c.life - time.Millisecond)
				if hit := r.Lookup(t.Context(), "FILES.Test"); hit.Took != 0 || brief(hit) != brief(first) {
					t.Errorf("want a hit, got %+v", hit)
				}
				r.wait(time.Millisecond)
			}
			if again := r.Lookup(t.Context(), site); first.Took == 0 || again.Took == 0 || len(server.names()) != 2 {
				t.Errorf("want two timed queries, got %q", server.names())
			}
		})
	}
}

func TestFreshReplacesTheCache(t *testing.T) {
	var rcode atomic.Int32
	r := newResolver(t, Config{Server: forward(t, func(q *query) {
		if rcode := int(rcode.Load()); rcode != 0 {
			q.fail(rcode)
		} else {
			rotating(q)
		}
	}).addr})
	want(t, r.Lookup(t.Context(), site), "[192.0.2.1]")
	want(t, r.Fresh(t.Context(), site), "[192.0.2.2]")
	want(t, r.Lookup(t.Context(), site), "[192.0.2.2]")

	rcode.Store(dns.RcodeServerFailure)
	want(t, r.Fresh(t.Context(), site), "resolver_error SERVFAIL")
	want(t, r.Lookup(t.Context(), site), "[192.0.2.2]")

	rcode.Store(dns.RcodeNameError)
	want(t, r.Fresh(t.Context(), site), "no_such_name")
	want(t, r.Lookup(t.Context(), site), "no_such_name")
}

func (r *testResolver) awaitWaiters(t *testing.T, host string, n int) {
	t.Helper()
	lab.Eventually(t, n, func() int {
		r.answers.mu.Lock()
		defer r.answers.mu.Unlock()
		if f := r.answers.pending[host]; f != nil {
			return f.waiters
		}
		return 0
	})
}

func TestCallersShareAQueryThatOutlivesTheFirst(t *testing.T) {
	release := make(chan struct{})
	server := forward(t, func(q *query) { <-release; rotating(q) })
	r := newResolver(t, Config{Server: server.addr})

	ctx, leave := context.WithCancel(t.Context())
	first := make(chan Answer)
	go func() { first <- r.Lookup(ctx, site) }()
	r.awaitWaiters(t, site, 1)

	var others sync.WaitGroup
	var timed atomic.Int32
	for i := range 20 {
		others.Go(func() {
			a := r.lookup(t.Context(), site, i%2 == 0)
			want(t, a, "[192.0.2.1]")
			if a.Took > 0 {
				timed.Add(1)
			}
		})
	}
	r.awaitWaiters(t, site, 21)
	leave()
	want(t, <-first, "resolver_silent the look-up was given up")
	close(release)
	others.Wait()
	if timed.Load() != 1 || len(server.names()) != 1 {
		t.Errorf("%d callers timed %d queries", timed.Load(), len(server.names()))
	}
}

// TestMain's check for leaks shows that the abandoned query stops.
func TestAbandonedQueryIsNotCached(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	r := newResolver(t, Config{Server: forward(t, func(q *query) {
		if q.a && q.nth == 1 {
			leave()
		} else {
			rotating(q)
		}
	}).addr})
	want(t, r.Lookup(ctx, site), "resolver_silent the look-up was given up")
	want(t, r.Lookup(t.Context(), site), "[192.0.2.2]")
}

func TestTablesAreBounded(t *testing.T) {
	r, next := newResolver(t, Config{}), netip.MustParseAddr("10.0.0.0")
	r.system = func(context.Context, string, string) ([]netip.Addr, error) {
		next = next.Next()
		return []netip.Addr{next}, nil
	}
	for i := range cacheLimit + 100 {
		r.Lookup(t.Context(), fmt.Sprint("host", i, ".test"))
	}
	if r.answers.cached.Len() != cacheLimit || len(r.answers.pending) != 0 || r.neighbours.seen.Len() != neighbourAddresses {
		t.Errorf("%d answers, %d pending, %d addresses", r.answers.cached.Len(), len(r.answers.pending), r.neighbours.seen.Len())
	}
}

func TestPinnedHostsCauseNoQuery(t *testing.T) {
	server := forward(t, always(good))
	hosts := writeFile(t, "# pinned\n10.1.0.4 Files.Test\n10.1.0.5 files.test\n")
	for _, config := range []Config{{HostsFile: hosts}, {HostsFile: hosts, Server: server.addr}} {
		r := newResolver(t, config)
		for host, addresses := range map[string]string{
			"10.0.0.1": "[10.0.0.1]", "[2001:DB8::a]": "[2001:db8::a]", "::ffff:10.0.0.1": "[10.0.0.1]",
			"localhost": "[127.0.0.1 ::1]", "app.localhost": "[127.0.0.1 ::1]", site: "[10.1.0.4 10.1.0.5]",
		} {
			a := r.Fresh(t.Context(), host)
			want(t, a, addresses)
			if !a.Pinned() || a.Took != 0 || brief(r.Trace(t.Context(), a)) != addresses {
				t.Errorf("%s: %+v", host, a)
			}
		}
		a := r.Lookup(t.Context(), site)
		if a.HostsFile != hosts || a.HostsLine != 2 || a.ProvenanceOf(a.Addresses[1]).HostsLine != 3 {
			t.Errorf("got %+v", a)
		}
		want(t, r.Lookup(t.Context(), "no spaces"), "no_such_name not a host name or an IP address")
	}
	if asked := server.names(); asked != nil {
		t.Errorf("asked for %q", asked)
	}
}

func TestHitsDoNotAllocate(t *testing.T) {
	r := newResolver(t, Config{Server: forward(t, always(good)).addr, HostsFile: writeFile(t, "127.0.0.1 localhost\n10.0.0.1 db")})
	for _, host := range []string{site, "localhost", "db"} {
		r.Lookup(t.Context(), host)
		if n := testing.AllocsPerRun(100, func() { r.Lookup(t.Context(), host) }); n > 0 {
			t.Errorf("a hit for %s allocates %v times", host, n)
		}
	}
}

func TestHostsFileIsReadAgain(t *testing.T) {
	hosts := writeFile(t, "10.1.0.4 "+site)
	r := newResolver(t, Config{Server: forward(t, always(good)).addr, HostsFile: hosts})
	want(t, r.Lookup(t.Context(), site), "[10.1.0.4]")

	must(0, os.WriteFile(hosts, []byte("10.1.0.77 "+site), 0o600))
	r.wait(watchInterval)
	want(t, r.Lookup(t.Context(), site), "[10.1.0.77]")

	must(0, os.Remove(hosts))
	want(t, r.Fresh(t.Context(), site), "[192.0.2.1]")
}

func TestReferenceIsNotToldLocalNames(t *testing.T) {
	server := forward(t, always(good))
	r := newResolver(t, Config{
		Server: server.addr, Reference: true,
		HostsFile: writeFile(t, "10.1.0.4 "+site), ResolvConf: writeFile(t, "search ad.example.com\noptions ndots:5"),
	})
	for _, host := range []string{
		"wiki", "localhost", "printer.local", "db.internal", "nas.lan", "tv.home.arpa", "git.corp", "api.prod.svc", "api.staging",
		"api.prod.svc.cluster.local", "vm.internal.cloudapp.net", "git.ad.example.com", "acct.privatelink.blob.core.windows.net",
	} {
		if a := r.Lookup(t.Context(), host); !a.Withheld || a.Failure == "" || server.names() != nil {
			t.Fatalf("%s: %+v", host, a)
		}
	}
	public := []string{site, blob, "bad.example.com", "local.example.org", "x.co.za", "x.github.io", "b.s3.amazonaws.com"}
	for _, host := range public {
		a := r.Lookup(t.Context(), host)
		want(t, a, "[192.0.2.1]")
		if a.Source != inspect.SourceReference {
			t.Errorf("%s: source %q", host, a.Source)
		}
	}
	if got := server.names(); fmt.Sprint(got) != fmt.Sprint(public) {
		t.Errorf("asked for %q", got)
	}
}

func TestNeighbour(t *testing.T) {
	const vault = "kv1.vault.azure.net"
	addr := netip.MustParseAddr("192.0.2.1")
	r := newResolver(t, Config{Server: forward(t, always(good)).addr, HostsFile: writeFile(t, "192.0.2.1 pinned.test")})
	after := func(want string, hosts ...string) {
		t.Helper()
		for _, host := range hosts {
			r.Lookup(t.Context(), host)
		}
		if got := r.Neighbour(addr, blob); got != want {
			t.Errorf("after %q, the neighbour is %q, want %q", hosts, got, want)
		}
	}
	after("", blob)
	after("pinned.test", site, "pinned.test")
	after(vault, vault, blob)
	for i := range 2 * sightingLimit {
		after(vault, fmt.Sprintf("acct%d.blob.core.windows.net", i))
	}
	r.wait(neighbourLife + time.Second)
	after("")
}
