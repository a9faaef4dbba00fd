package report_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func merged(t *testing.T, reports ...report.Report) report.Report {
	t.Helper()
	c := report.NewCollector(report.CollectorOptions{})
	for _, r := range reports {
		if err := c.Merge(r); err != nil {
			t.Fatal(err)
		}
	}
	return c.Report()
}

func TestMergingEqualsObservingAll(t *testing.T) {
	const host = reporttest.Blob
	first := []inspect.Record{
		reporttest.Good(host, "10.0.0.1", 0), reporttest.Fault(host, inspect.BadRecordMAC, inspect.Warning, reporttest.Healed),
		reporttest.Presented(host, "sas", "a", 1), inspect.Notice{Reason: "forbidden"},
	}
	second := []inspect.Record{
		reporttest.Good(host, "10.0.0.2", 600), reporttest.Good(host, "10.0.0.2", 30), reporttest.Good(reporttest.Assets, "", 5),
		reporttest.Fault(host, inspect.BadRecordMAC, inspect.Error), reporttest.Presented(host, "sas", "a", 9), inspect.Notice{Reason: "forbidden"},
		inspect.Transfer{Time: reporttest.At(700), Target: reporttest.Target(host), Received: 1 << 20, Dropped: true},
	}
	want := reporttest.Collect(slices.Concat(first, second)...)
	a, b := reporttest.Collect(first...), reporttest.Collect(second...)
	ignored := cmp.Options{cmpopts.IgnoreFields(report.Report{}, "Runs", "ByAgent", "ByFault"), cmpopts.IgnoreFields(report.Host{}, "Recovered")}
	for _, got := range []report.Report{merged(t, a, b), merged(t, b, a), merged(t, merged(t, a), b)} {
		if diff := cmp.Diff(want, got, ignored); diff != "" {
			t.Error(diff)
		}
	}
}

func TestARunCountsOnce(t *testing.T) {
	a, b := reporttest.Build("agent-1", 1), reporttest.Build("agent-2", 2)
	c := report.NewCollector(report.CollectorOptions{})
	for i, step := range []struct {
		r    report.Report
		want error
	}{{a, nil}, {a, report.ErrRepeated}, {merged(t, a, b), report.ErrOverlap}, {reporttest.Incident(), nil}, {reporttest.Incident(), report.ErrRepeated}} {
		if err := c.Merge(step.r); !errors.Is(err, step.want) {
			t.Errorf("report %d: got %v, want %v", i, err, step.want)
		}
	}
	if got := c.Report().Totals().Handshakes; got != 1+5 {
		t.Errorf("%d handshakes", got)
	}
}

func TestAReportOfTheFirstReleaseIsMerged(t *testing.T) {
	file, err := os.Open("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	old, err := report.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(old, merged(t, old), cmpopts.IgnoreFields(report.Report{}, "Runs")); diff != "" {
		t.Error(diff)
	}
	agents := merged(t, old, reporttest.Build("agent-1", 1)).ByAgent
	if len(agents) != 2 || agents[0].Name != "unknown" || agents[0].Faults != (report.Faults{Failed: 1, Healed: 1}) {
		t.Errorf("got %+v", agents)
	}
}

func TestFingerprintsOfDifferentKeysAreNotMixed(t *testing.T) {
	other := reporttest.CollectWith(report.CollectorOptions{KeyID: "key2"}, reporttest.Presented(reporttest.Registry, "basic", "ffff", 0))
	if saved := reporttest.JSON(t, merged(t, reporttest.Incident(), other)); strings.Contains(saved, "fingerprint") || strings.Contains(saved, "key_id") {
		t.Error(saved)
	}
}

func TestFaultsByAgentAndLabel(t *testing.T) {
	r := reporttest.Fleet()
	want := report.Group{
		Name: "agent-2", Commands: 2, FailedCommands: 1, Faults: report.Faults{Failed: 1, Healed: 1},
		Kinds: []inspect.Kind{inspect.BadRecordMAC}, FaultsSeen: report.Seen{First: reporttest.At(2), Last: reporttest.At(9)},
	}
	if diff := cmp.Diff(want, r.ByAgent[0]); diff != "" || len(r.ByAgent) != 6 {
		t.Errorf("%d agents\n%s", len(r.ByAgent), diff)
	}
	if west := r.ByLabel[0]; west.Name != "pool=west" || west.Commands != 4 || west.Faults != (report.Faults{Failed: 1, Healed: 3}) {
		t.Errorf("got %+v", r.ByLabel)
	}
	if got := r.Hosts[0].Findings[0].Agents; !slices.Equal(got, []string{"agent-1", "agent-2", "agent-3"}) {
		t.Errorf("the finding is of %v", got)
	}
}

func TestOnlyOnTheseAgents(t *testing.T) {
	for name, test := range map[string]struct {
		faults []int // of each agent
		want   string
	}{
		"three of six":     {[]int{1, 1, 1, 0, 0, 0}, "bad_record_mac was seen only on 3 of 6 agents that went there: a0, a1 and a2."},
		"one, often":       {[]int{0, 3, 0}, "bad_record_mac was seen only on 1 of 3 agents that went there: a1."},
		"one, once":        {[]int{0, 1, 0}, ""},
		"nearly all":       {[]int{1, 1, 1, 1, 0}, ""},
		"too few to go by": {[]int{5, 0}, ""},
	} {
		var reports []report.Report
		for n, faults := range test.faults {
			fault := inspect.Record(reporttest.Fault(reporttest.Assets, inspect.BadRecordMAC, inspect.Error))
			reports = append(reports, reporttest.Build(fmt.Sprint("a", n), n, slices.Repeat([]inspect.Record{fault}, faults)...))
		}
		var got string
		for _, p := range merged(t, reports...).Patterns {
			got += p.Summary
		}
		if got != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	reporttest.WantAll(t, reporttest.Fleet().Patterns[0].Summary, "No other agent has the label pool=west.")
	if text, _ := json.Marshal(reporttest.Fleet().Patterns[0]); strings.Contains(string(text), `"hosts"`) {
		t.Errorf("a pattern of agents also counts hosts: %s", text)
	}
}

func TestClientsOfASharedProxyAreAgents(t *testing.T) {
	c := report.NewCollector(report.CollectorOptions{MaxRuns: 2})
	c.SetRun(report.Run{ID: "daemon", Machine: "proxy-0"})
	for _, client := range []string{"10.0.0.6", "10.0.0.7", "10.0.0.8", "10.0.0.8", "127.0.0.1"} {
		c.Observe(inspect.Transfer{Time: reporttest.At(0), Target: reporttest.Target(reporttest.Assets), Client: client, Received: 1 << 20, Dropped: client == "10.0.0.8"})
	}
	want := []report.Group{{Name: "10.0.0.8", Dropped: 2}, {Name: "10.0.0.7"}}
	if diff := cmp.Diff(want, c.Report().ByAgent); diff != "" {
		t.Error(diff)
	}
}

func TestOldRunsGiveWayToTheHostsOfNewOnes(t *testing.T) {
	var records []inspect.Record
	for i := range 100 {
		records = append(records, reporttest.Good(fmt.Sprintf("h%d.test", i), "", 0))
	}
	c := report.NewCollector(report.CollectorOptions{})
	for i := range 1010 {
		c.ObserveRun(report.Run{ID: fmt.Sprintf("%04d", i)}, records)
	}
	if runs := c.Report().Runs; len(runs) != 1000 || runs[0].ID != "0010" {
		t.Errorf("%d runs, from %s", len(runs), runs[0].ID)
	}
}

func TestDamagedPacketsAddUp(t *testing.T) {
	batch := func(n int) inspect.Finding {
		return reporttest.Fault("gateway.test", inspect.DamagedPackets, inspect.Warning, reporttest.Healed, reporttest.With(inspect.Evidence{Packets: n}))
	}
	r := reporttest.Collect(reporttest.Good(reporttest.Assets, "", 0), batch(40), batch(1))
	reporttest.WantAll(t, r.Headline()+" "+r.Hosts[0].Findings[0].Summary, "1 host, 1 handshake, 41 faults healed", "41 damaged packets")
}
