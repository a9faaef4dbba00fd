package report

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func names(r Report) (all []string) {
	for _, h := range r.Hosts {
		all = append(all, name(h.Target))
	}
	return all
}

func TestMerge(t *testing.T) {
	const mac = inspect.BadRecordMAC
	later := func(f *inspect.Finding) { f.Time = at(9) }
	for name, test := range map[string]struct {
		a, b   inspect.Finding
		text   string
		healed int
	}{
		"the worst severity":       {fault(blob, mac, inspect.Error), fault(blob, mac, inspect.Warning, healed, later), "error", 1},
		"though only probable":     {fault(blob, mac, inspect.Error, probable), fault(blob, mac, inspect.Warning), "error", 0},
		"a warning over a note":    {fault(blob, mac, inspect.Info, later), fault(blob, mac, inspect.Warning), "warning", 0},
		"confirmed beats probable": {fault(blob, mac, inspect.Error, saying("seen")), fault(blob, mac, inspect.Error, probable, later), "seen", 0},
		"unhealed beats healed":    {fault(blob, mac, inspect.Warning, saying("open")), fault(blob, mac, inspect.Warning, healed, later), "open", 1},
		"of equals, the later":     {fault(blob, mac, inspect.Error), fault(blob, mac, inspect.Error, later, saying("new")), "new", 0},
	} {
		t.Run(name, func(t *testing.T) {
			found := collect(test.a, test.b).Hosts[0].Findings
			if diff := cmp.Diff(found, collect(test.b, test.a).Hosts[0].Findings); diff != "" {
				t.Errorf("order matters:\n%s", diff)
			}
			if f := found[0]; len(found) != 1 || f.Summary != test.text || f.Count != 2 || f.Healed != test.healed || f.Confidence != inspect.Confirmed {
				t.Errorf("got %+v", found)
			}
		})
	}
}

func TestKindsAddressesAndPortsStayApart(t *testing.T) {
	r := collect(
		fault(blob, inspect.WrongCertificate, inspect.Warning, with(inspect.Evidence{Address: "10.0.0.1"})),
		fault(blob, inspect.WrongCertificate, inspect.Error, with(inspect.Evidence{Address: "10.0.0.2"})),
		fault(blob, inspect.HandshakeFailed, inspect.Warning, with(inspect.Evidence{Address: "10.0.0.1"})),
		inspect.Handshake{Target: inspect.Target{Host: blob, Port: 8443}, Result: inspect.ResultOK},
	)
	if found := r.Hosts[0].Findings; len(r.Hosts) != 2 || len(found) != 3 || found[0].Severity != inspect.Error {
		t.Errorf("got %+v", r.Hosts)
	}
}

func TestSessionIsThatOfTheLatestSuccess(t *testing.T) {
	wrong := good(blob, "10.0.0.9", 0)
	wrong.Result, wrong.Issuer, wrong.ALPN, wrong.Duration = inspect.ResultWrongCertificate, "Stranger", "spdy", time.Minute
	if h := collect(wrong).Hosts[0]; h.Issuer != "Stranger" || h.Latency != (Latency{}) {
		t.Errorf("with no success: %+v", h)
	}
	unprobed := good(blob, "10.0.0.1", 10)
	unprobed.Issuer, unprobed.Expiry = "", time.Time{}
	h := collect(wrong, good(blob, "10.0.0.1", 0), unprobed, wrong).Hosts[0]
	if h.Session != good(blob, "", 0).Session || h.Latency != (Latency{Min: 10, Mean: 15, Max: 20}) || h.Seen != (Seen{at(0), at(10)}) {
		t.Errorf("got %+v", h)
	}
}

func TestFailingHostTakesTheRowOfAHealthyOne(t *testing.T) {
	r := collectWith(Options{MaxHosts: 2},
		good("a.test", "", 0), good("b.test", "", 0), good("c.test", "", 0),
		fault("note.test", inspect.UntrustedCertificate, inspect.Info),
		shake("bad.test", inspect.ResultReset))
	if got := names(r); !slices.Equal(got, []string{"a.test", "bad.test", "other"}) {
		t.Fatalf("rows: %v", got)
	}
	if other := r.Hosts[2]; other.Handshakes[inspect.ResultOK] != 2 || other.Issuer != "" || other.Findings[0].About != "note.test" {
		t.Errorf("other: %+v", other)
	}
}

func TestFloodOfFailuresKeepsTodaysFaultAndAdmitsTomorrows(t *testing.T) {
	records := []inspect.Record{fault(blob, inspect.WrongCertificate, inspect.Error)}
	for n := range 50 {
		records = append(records, fault(numbered(n), inspect.DNSFailure, inspect.Error))
	}
	if got := names(collectWith(Options{MaxHosts: 2}, records...)); !slices.Equal(got, []string{blob, "h0.test", "other"}) {
		t.Errorf("today: %v", got)
	}
	tomorrow := func(f *inspect.Finding) { f.Time = f.Time.Add(24 * time.Hour) }
	records = append(records, fault(blob, inspect.WrongCertificate, inspect.Error, tomorrow), fault("new.test", inspect.DNSFailure, inspect.Error, tomorrow))
	if got := names(collectWith(Options{MaxHosts: 2}, records...)); !slices.Equal(got, []string{blob, "new.test", "other"}) {
		t.Errorf("tomorrow: %v", got)
	}
}

func TestOneHostIsBounded(t *testing.T) {
	var records []inspect.Record
	for n := range 1000 {
		id := fmt.Sprint(n)
		h := good(blob, "2001:db8::"+id, n*n)
		h.Issuer, h.Result = id, inspect.Result(id)
		records = append(records, h, presented(blob, "sas", id, n), minted(blob, id, n), inspect.Notice{Reason: id},
			fault(blob, inspect.ConnectionLost, inspect.Error, with(inspect.Evidence{Address: h.Address})),
			fault(assets, inspect.Kind(id), inspect.Error))
	}
	r := collect(records...)
	h := r.Hosts[0]
	got := []int{len(h.Addresses), len(h.Issuers), len(h.Credentials), len(h.Minted), len(h.Handshakes), len(r.Notices), len(h.Findings), len(r.Hosts[1].Findings)}
	want := []int{listLimit, listLimit, listLimit, tallyLimit, tallyLimit, tallyLimit, addressesPerKind, findingLimit}
	if !slices.Equal(got, want) || !h.Partial || r.Timeline.width() > bucketLimit {
		t.Errorf("got %v, want %v; partial %v, %d buckets", got, want, h.Partial, r.Timeline.width())
	}
	slices.Reverse(records)
	if reversed := collect(records...).Hosts[0]; !slices.Equal(reversed.Addresses, h.Addresses) {
		t.Errorf("the addresses that are kept depend on their order: %v", reversed.Addresses)
	}
}

func TestNoCountIsLost(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		c := NewCollector(Options{MaxHosts: rapid.IntRange(1, 6).Draw(t, "max")})
		var want, got, charted [3]int // handshakes, faults, healed
		for range rapid.IntRange(0, 200).Draw(t, "records") {
			host, when := numbered(rapid.IntRange(0, 9).Draw(t, "host")), at(rapid.IntRange(-1e7, 1e7).Draw(t, "second"))
			if rapid.Bool().Draw(t, "handshake") {
				c.Observe(inspect.Handshake{Time: when, Target: target(host), Result: rapid.SampledFrom(inspect.Results()).Draw(t, "result")})
				want[0]++
				continue
			}
			f := fault(host, rapid.SampledFrom(inspect.Kinds()[:2]).Draw(t, "kind"), inspect.Error)
			f.Time, f.Evidence.Address = when, fmt.Sprint(rapid.IntRange(0, 20).Draw(t, "address"))
			if want[1]++; rapid.Bool().Draw(t, "healed") {
				f.Severity, f.Outcome = inspect.Warning, inspect.Healed
				want[2]++
			}
			c.Observe(f)
		}
		r := c.Report()
		sum := r.totals()
		got = [3]int{sum.handshakes, sum.healed + sum.unhealed, sum.healed}
		for i, b := range r.Timeline.Buckets {
			charted = [3]int{charted[0] + b.OK + b.Failed, charted[1] + b.Healed + b.Unhealed, charted[2] + b.Healed}
			if i > 0 && !b.Start.After(r.Timeline.Buckets[i-1].Start) || r.Timeline.position(b) >= bucketLimit {
				t.Fatalf("timeline: %+v", r.Timeline)
			}
		}
		if got != want || charted != want || sum.hosts > c.options.MaxHosts {
			t.Fatalf("observed %v, reported %v in %d rows, charted %v", want, got, sum.hosts, charted)
		}
	})
}

func TestMintingCall(t *testing.T) {
	for name, test := range map[string]struct {
		records []inspect.Record
		want    string
	}{
		"the registry's own":  {[]inspect.Record{minted(ecrAPI, "ecr", 0), minted("sts.amazonaws.com", "sts", 1), presented(registry, "basic", "a", 600)}, "ecr"},
		"acr before entra":    {[]inspect.Record{minted("r.azurecr.io", "acr", 0), minted("login.test", "entra", 1), presented("r.azurecr.io", "bearer", "a", 2)}, "acr"},
		"any host, soon":      {[]inspect.Record{minted("login.test", "oauth2", 0), presented("api.test", "bearer", "a", 1)}, "oauth2"},
		"any host, much late": {[]inspect.Record{minted("login.test", "entra", 0), presented("api.test", "bearer", "a", 60)}, ""},
		"another scheme":      {[]inspect.Record{minted(ecrAPI, "ecr", 0), presented(registry, "sigv4", "a", 1)}, ""},
		"seen before":         {[]inspect.Record{presented(registry, "basic", "a", 0), minted(ecrAPI, "ecr", 1), presented(registry, "basic", "a", 2)}, ""},
	} {
		var got []string
		for _, h := range collect(test.records...).Hosts {
			for _, c := range h.Credentials {
				got = append(got, c.MintedBy.Call)
			}
		}
		if !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestKnownHostCostsNoAllocation(t *testing.T) {
	c := NewCollector(Options{MaxHosts: 1})
	records := []inspect.Record{
		good(blob, "10.0.0.1", 0), shake(blob, inspect.ResultReset), inspect.Transfer{Time: at(1), Target: target(blob)},
		presented(blob, "bearer", "a", 1), fault(blob, inspect.BadRecordMAC, inspect.Error), inspect.Timing{}, good("overflow.test", "", 2),
	}
	if n := testing.AllocsPerRun(100, func() {
		for _, r := range records {
			c.Observe(r)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestReportsCanBeWrittenWhileRecordsArrive(t *testing.T) {
	c := NewCollector(Options{MaxHosts: 5})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for n := range 500 {
				c.Observe(good(numbered(n%9), fmt.Sprint(n), n))
				c.Observe(presented(numbered(n%9), "bearer", fmt.Sprint(n%3), n))
				c.Observe(fault(numbered(n%7), inspect.BadRecordMAC, inspect.Error))
			}
		})
	}
	for range 10 {
		r := c.Report()
		if first := render(t, r, JSON); render(t, r, JSON) != first {
			t.Error("a report changed after it was made")
		}
	}
	all.Wait()
	if sum := c.Report().totals(); sum.handshakes != 2000 || sum.unhealed != 2000 {
		t.Errorf("got %+v", sum)
	}
}

func BenchmarkObserve(b *testing.B) {
	for _, hosts := range []int{1000, 10000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			c, records := NewCollector(Options{MaxHosts: hosts}), make([]inspect.Record, hosts)
			for n := range records {
				records[n] = good(numbered(n), "10.0.0.1", 0)
			}
			for n := 0; b.Loop(); n++ {
				c.Observe(records[n%hosts])
			}
		})
	}
}
