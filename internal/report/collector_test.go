package report_test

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
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func names(r report.Report) (all []string) {
	for _, h := range r.Hosts {
		all = append(all, h.Name())
	}
	return all
}

func TestMerge(t *testing.T) {
	const mac = inspect.BadRecordMAC
	later := func(f *inspect.Finding) { f.Time = reporttest.At(9) }
	for name, test := range map[string]struct {
		a, b   inspect.Finding
		text   string
		healed int
	}{
		"the worst severity":       {reporttest.Fault(reporttest.Blob, mac, inspect.Error), reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Healed, later), "error", 1},
		"though only probable":     {reporttest.Fault(reporttest.Blob, mac, inspect.Error, reporttest.Probable), reporttest.Fault(reporttest.Blob, mac, inspect.Warning), "error", 0},
		"a warning over a note":    {reporttest.Fault(reporttest.Blob, mac, inspect.Info, later), reporttest.Fault(reporttest.Blob, mac, inspect.Warning), "warning", 0},
		"confirmed beats probable": {reporttest.Fault(reporttest.Blob, mac, inspect.Error, reporttest.Saying("seen")), reporttest.Fault(reporttest.Blob, mac, inspect.Error, reporttest.Probable, later), "seen", 0},
		"unhealed beats healed":    {reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Saying("open")), reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Healed, later), "open", 1},
		"diagnosed beats later":    {reporttest.Fault(reporttest.Blob, mac, inspect.Error, reporttest.Saying("why"), reporttest.With(inspect.Evidence{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonPathMTU}})), reporttest.Fault(reporttest.Blob, mac, inspect.Error, later), "why", 0},
		"of equals, the later":     {reporttest.Fault(reporttest.Blob, mac, inspect.Error), reporttest.Fault(reporttest.Blob, mac, inspect.Error, later, reporttest.Saying("new")), "new", 0},
	} {
		t.Run(name, func(t *testing.T) {
			found := reporttest.Collect(test.a, test.b).Hosts[0].Findings
			if diff := cmp.Diff(found, reporttest.Collect(test.b, test.a).Hosts[0].Findings); diff != "" {
				t.Errorf("order matters:\n%s", diff)
			}
			if f := found[0]; len(found) != 1 || f.Summary != test.text || f.Count != 2 || f.Healed != test.healed || f.Confidence != inspect.Confirmed {
				t.Errorf("got %+v", found)
			}
		})
	}
}

func TestKindsAddressesAndPortsStayApart(t *testing.T) {
	r := reporttest.Collect(
		reporttest.Fault(reporttest.Blob, inspect.WrongCertificate, inspect.Warning, reporttest.With(inspect.Evidence{Address: "10.0.0.1"})),
		reporttest.Fault(reporttest.Blob, inspect.WrongCertificate, inspect.Error, reporttest.With(inspect.Evidence{Address: "10.0.0.2"})),
		reporttest.Fault(reporttest.Blob, inspect.HandshakeFailed, inspect.Warning, reporttest.With(inspect.Evidence{Address: "10.0.0.1"})),
		inspect.Handshake{Target: inspect.Target{Host: reporttest.Blob, Port: 8443}, Result: inspect.ResultOK},
	)
	if found := r.Hosts[0].Findings; len(r.Hosts) != 2 || len(found) != 3 || found[0].Severity != inspect.Error {
		t.Errorf("got %+v", r.Hosts)
	}
}

func TestCausesAndReasonsStayApart(t *testing.T) {
	var records []inspect.Record
	for _, e := range []inspect.Evidence{
		{Cause: inspect.CauseRefused},
		{Cause: inspect.CauseServerAlert, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonOldClient}},
		{Cause: inspect.CauseServerAlert, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNeedsSNI}},
		{Cause: inspect.CauseServerAlert},
	} {
		records = append(records, reporttest.Fault(reporttest.Blob, inspect.HandshakeFailed, inspect.Error, reporttest.With(e)))
	}
	if found := reporttest.Collect(records...).Hosts[0].Findings; len(found) != 3 {
		t.Errorf("got %+v", found)
	}
}

func TestSessionIsThatOfTheLatestSuccess(t *testing.T) {
	wrong := reporttest.Good(reporttest.Blob, "10.0.0.9", 0)
	wrong.Result, wrong.Issuer, wrong.ALPN, wrong.Duration = inspect.ResultWrongCertificate, "Stranger", "spdy", time.Minute
	if h := reporttest.Collect(wrong).Hosts[0]; h.Issuer != "Stranger" || h.Latency != (report.Latency{}) {
		t.Errorf("with no success: %+v", h)
	}
	unprobed := reporttest.Good(reporttest.Blob, "10.0.0.1", 10)
	unprobed.Issuer, unprobed.Expiry = "", time.Time{}
	h := reporttest.Collect(wrong, reporttest.Good(reporttest.Blob, "10.0.0.1", 0), unprobed, wrong).Hosts[0]
	if h.Session != reporttest.Good(reporttest.Blob, "", 0).Session || h.Latency != (report.Latency{Min: 10, Mean: 15, Max: 20}) || h.Seen != (report.Seen{First: reporttest.At(0), Last: reporttest.At(10)}) {
		t.Errorf("got %+v", h)
	}
}

func TestFailingHostTakesTheRowOfAHealthyOne(t *testing.T) {
	r := reporttest.CollectWith(report.CollectorOptions{MaxHosts: 2},
		reporttest.Good("a.test", "", 0), reporttest.Good("b.test", "", 0), reporttest.Good("c.test", "", 0),
		reporttest.Fault("note.test", inspect.UntrustedCertificate, inspect.Info),
		reporttest.Shake("bad.test", inspect.ResultReset))
	if got := names(r); !slices.Equal(got, []string{"a.test", "bad.test", "other"}) {
		t.Fatalf("rows: %v", got)
	}
	if other := r.Hosts[2]; other.Handshakes[inspect.ResultOK] != 2 || other.Issuer != "" || other.Findings[0].About != "note.test" {
		t.Errorf("other: %+v", other)
	}
}

func TestOtherSaysWhatItHolds(t *testing.T) {
	r := reporttest.CollectWith(report.CollectorOptions{MaxHosts: 1},
		reporttest.Good("a.test", "", 0), reporttest.Good("b.test", "", 0), reporttest.Good("c.test", "", 0),
		reporttest.Shake("b.test", inspect.ResultTimeout), reporttest.Shake("d.test", inspect.ResultTimeout))
	want := map[string]report.Health{"a.test": report.OK, "c.test": report.OK, "d.test": report.Failed}
	if diff := cmp.Diff(want, r.Hosts[1].Holds); diff != "" || r.Totals().Hosts != 4 {
		t.Errorf("%s\n%s", r.Headline(), diff)
	}
}

func TestFloodOfFailuresKeepsTodaysFaultAndAdmitsTomorrows(t *testing.T) {
	records := []inspect.Record{reporttest.Fault(reporttest.Blob, inspect.WrongCertificate, inspect.Error)}
	for n := range 50 {
		records = append(records, reporttest.Fault(reporttest.Numbered(n), inspect.DNSFailure, inspect.Error))
	}
	if got := names(reporttest.CollectWith(report.CollectorOptions{MaxHosts: 2}, records...)); !slices.Equal(got, []string{reporttest.Blob, "h0.test", "other"}) {
		t.Errorf("today: %v", got)
	}
	tomorrow := func(f *inspect.Finding) { f.Time = f.Time.Add(24 * time.Hour) }
	records = append(records, reporttest.Fault(reporttest.Blob, inspect.WrongCertificate, inspect.Error, tomorrow), reporttest.Fault("new.test", inspect.DNSFailure, inspect.Error, tomorrow))
	if got := names(reporttest.CollectWith(report.CollectorOptions{MaxHosts: 2}, records...)); !slices.Equal(got, []string{reporttest.Blob, "new.test", "other"}) {
		t.Errorf("tomorrow: %v", got)
	}
}

func TestOneHostIsBounded(t *testing.T) {
	var records []inspect.Record
	for n := range 1000 {
		id := fmt.Sprint(n)
		h := reporttest.Good(reporttest.Blob, "2001:db8::"+id, n*n)
		h.Issuer, h.Result = id, inspect.Result(id)
		records = append(records, h, reporttest.Presented(reporttest.Blob, "sas", id, n), reporttest.Minted(reporttest.Blob, id, n), inspect.Notice{Reason: id},
			reporttest.Fault(reporttest.Blob, inspect.ConnectionLost, inspect.Error, reporttest.With(inspect.Evidence{Address: h.Address})),
			reporttest.Fault(reporttest.Assets, inspect.Kind(id), inspect.Error))
	}
	r := reporttest.Collect(records...)
	h := r.Hosts[0]
	got := []int{len(h.Addresses), len(h.Issuers), len(h.Credentials), len(h.Minted), len(h.Handshakes), len(r.Notices), len(h.Findings), len(r.Hosts[1].Findings)}
	want := []int{32, 32, 32, 32, 32, 32, 8, 128}
	if !slices.Equal(got, want) || !h.Partial || r.Timeline.Width() > report.BucketLimit {
		t.Errorf("got %v, want %v; partial %v, %d buckets", got, want, h.Partial, r.Timeline.Width())
	}
	slices.Reverse(records)
	if reversed := reporttest.Collect(records...).Hosts[0]; !slices.Equal(reversed.Addresses, h.Addresses) {
		t.Errorf("the addresses that are kept depend on their order: %v", reversed.Addresses)
	}
}

func TestNoCountIsLost(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		maxHosts := rapid.IntRange(1, 6).Draw(t, "max")
		c := report.NewCollector(report.CollectorOptions{MaxHosts: maxHosts})
		var want, got, charted [3]int // handshakes, faults, healed
		for range rapid.IntRange(0, 200).Draw(t, "records") {
			host, when := reporttest.Numbered(rapid.IntRange(0, 9).Draw(t, "host")), reporttest.At(rapid.IntRange(-1e7, 1e7).Draw(t, "second"))
			if rapid.Bool().Draw(t, "handshake") {
				c.Observe(inspect.Handshake{Time: when, Target: reporttest.Target(host), Result: rapid.SampledFrom(inspect.Results()).Draw(t, "result")})
				want[0]++
				continue
			}
			f := reporttest.Fault(host, rapid.SampledFrom(inspect.Kinds()[:2]).Draw(t, "kind"), inspect.Error)
			f.Time, f.Evidence.Address = when, fmt.Sprint(rapid.IntRange(0, 20).Draw(t, "address"))
			want[1]++
			if rapid.Bool().Draw(t, "healed") {
				f.Severity, f.Outcome = inspect.Warning, inspect.Healed
				want[2]++
			}
			c.Observe(f)
		}
		r := c.Report()
		sum := r.Totals()
		got = [3]int{sum.Handshakes, sum.Healed + sum.Failed, sum.Healed}
		for i, b := range r.Timeline.Buckets {
			charted = [3]int{charted[0] + b.OK + b.Failed, charted[1] + b.Healed + b.Unhealed, charted[2] + b.Healed}
			if i > 0 && !b.Start.After(r.Timeline.Buckets[i-1].Start) || r.Timeline.Position(b) >= report.BucketLimit {
				t.Fatalf("timeline: %+v", r.Timeline)
			}
		}
		if got != want || charted != want || len(r.Hosts) > maxHosts+1 {
			t.Fatalf("observed %v, reported %v in %d rows, charted %v", want, got, len(r.Hosts), charted)
		}
	})
}

func TestMintingCall(t *testing.T) {
	for name, test := range map[string]struct {
		records []inspect.Record
		want    string
	}{
		"the registry's own":  {[]inspect.Record{reporttest.Minted(reporttest.ECRAPI, "ecr", 0), reporttest.Minted("sts.amazonaws.com", "sts", 1), reporttest.Presented(reporttest.Registry, "basic", "a", 600)}, "ecr"},
		"acr before entra":    {[]inspect.Record{reporttest.Minted("r.azurecr.io", "acr", 0), reporttest.Minted("login.test", "entra", 1), reporttest.Presented("r.azurecr.io", "bearer", "a", 2)}, "acr"},
		"any host, soon":      {[]inspect.Record{reporttest.Minted("login.test", "oauth2", 0), reporttest.Presented("api.test", "bearer", "a", 1)}, "oauth2"},
		"any host, much late": {[]inspect.Record{reporttest.Minted("login.test", "entra", 0), reporttest.Presented("api.test", "bearer", "a", 60)}, ""},
		"another scheme":      {[]inspect.Record{reporttest.Minted(reporttest.ECRAPI, "ecr", 0), reporttest.Presented(reporttest.Registry, "sigv4", "a", 1)}, ""},
		"seen before":         {[]inspect.Record{reporttest.Presented(reporttest.Registry, "basic", "a", 0), reporttest.Minted(reporttest.ECRAPI, "ecr", 1), reporttest.Presented(reporttest.Registry, "basic", "a", 2)}, ""},
	} {
		var got []string
		for _, h := range reporttest.Collect(test.records...).Hosts {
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
	c := report.NewCollector(report.CollectorOptions{MaxHosts: 1})
	records := []inspect.Record{
		reporttest.Good(reporttest.Blob, "10.0.0.1", 0), reporttest.Shake(reporttest.Blob, inspect.ResultReset), inspect.Transfer{Time: reporttest.At(1), Target: reporttest.Target(reporttest.Blob)},
		reporttest.Presented(reporttest.Blob, "bearer", "a", 1), reporttest.Fault(reporttest.Blob, inspect.BadRecordMAC, inspect.Error), inspect.Timing{}, reporttest.Good("overflow.test", "", 2),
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
	c := report.NewCollector(report.CollectorOptions{MaxHosts: 5})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for n := range 500 {
				c.Observe(reporttest.Good(reporttest.Numbered(n%9), fmt.Sprint(n), n))
				c.Observe(reporttest.Presented(reporttest.Numbered(n%9), "bearer", fmt.Sprint(n%3), n))
				c.Observe(reporttest.Fault(reporttest.Numbered(n%7), inspect.BadRecordMAC, inspect.Error))
			}
		})
	}
	for range 10 {
		r := c.Report()
		if first := reporttest.JSON(t, r); reporttest.JSON(t, r) != first {
			t.Error("a report changed after it was made")
		}
	}
	all.Wait()
	if sum := c.Report().Totals(); sum.Handshakes != 2000 || sum.Failed != 2000 {
		t.Errorf("got %+v", sum)
	}
}

func BenchmarkObserve(b *testing.B) {
	for _, hosts := range []int{1000, 10000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			c, records := report.NewCollector(report.CollectorOptions{MaxHosts: hosts}), make([]inspect.Record, hosts)
			for n := range records {
				records[n] = reporttest.Good(reporttest.Numbered(n), "10.0.0.1", 0)
			}
			for n := 0; b.Loop(); n++ {
				c.Observe(records[n%hosts])
			}
		})
	}
}
