package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestLabelsAreBounded(t *testing.T) {
	m, now := New(Options{MaxHosts: 2}), time.Now()
	for _, host := range []string{"other", "a.test", "b.test", "c.test", "a.test", "d.test"} {
		record := handshake(host, inspect.ResultOK, now)
		record.Expiry = now
		m.Observe(record)
	}
	m.Observe(finding("e.test", inspect.DNSFailure, inspect.Info, "", now))
	m.Observe(finding("a.test", "novel", inspect.Error, "", now))
	m.Observe(handshake("a.test", "novel", now))
	got := scrape(t, m)
	got.want(t, page{
		`handshakes_total{host="a.test", result="ok"}`:     2,
		`handshakes_total{host="b.test", result="ok"}`:     1,
		`handshakes_total{host="other", result="ok"}`:      3,
		`findings_total{host="other", kind="dns_failure"}`: 1,
	})
	got.wantNone(t, "c.test", "d.test", "e.test", "novel", `expiry_timestamp_seconds{host="other"}`)
}

func TestBrokenHostTakesTheLabelOfAHealthyOne(t *testing.T) {
	m, now := New(Options{MaxHosts: 2}), time.Now()
	for _, host := range []string{"busy.test", "busy.test", "quiet.test", "late.test"} {
		m.Observe(handshake(host, inspect.ResultOK, now))
	}
	m.Observe(handshake("broken.test", inspect.ResultWrongCertificate, now))
	got := scrape(t, m)
	got.want(t, page{
		`handshakes_total{host="broken.test", result="wrong_certificate"}`: 1,
		`handshakes_total{host="busy.test", result="ok"}`:                  2,
		`handshakes_total{host="other", result="ok"}`:                      2,
	})
	got.wantNone(t, "quiet.test")

	for n := range 50 {
		m.Observe(finding(fmt.Sprint("flood", n), inspect.DNSFailure, inspect.Error, "", now))
	}
	scrape(t, m).want(t, page{
		`handshakes_total{host="broken.test", result="wrong_certificate"}`: 1,
		`findings_total{host="other", kind="dns_failure"}`:                 49,
	})

	m.Observe(finding("later.test", inspect.DNSFailure, inspect.Error, "", now.Add(faultTenure+time.Minute)))
	scrape(t, m).want(t, page{
		`findings_total{host="later.test", kind="dns_failure"}`: 1,
		`findings_total{host="other", kind="dns_failure"}`:      50,
	})
}

func TestAgentsAreToldApart(t *testing.T) {
	m, at := New(Options{Agent: "here"}), time.Unix(1800000000, 0)
	fault := finding("a.test", inspect.BadRecordMAC, inspect.Error, "", at)
	dropped := inspect.Transfer{Time: at, Target: fault.Target, Received: 1 << 20, Dropped: true, Client: "10.0.0.7"}
	m.Observe(dropped)
	m.Observe(inspect.Transfer{Time: at, Target: fault.Target, Received: 9000, Dropped: true, Client: "10.0.0.8"}) // it left only a goodbye unread
	fault.Client = "127.0.0.1"
	m.Observe(fault)
	m.ObserveRun("agent-3", nil, []inspect.Record{fault})
	m.ObserveRun("content", nil, []inspect.Record{finding("a.test", inspect.UntrustedCertificate, inspect.Info, "", at)})
	got := scrape(t, m)
	got.want(t, page{
		`dropped_downloads_total{host="a.test"}`:                               1,
		`agent_dropped_downloads_total{agent="10.0.0.7"}`:                      1,
		`agent_faults_total{agent="here", impact="failed"}`:                    1,
		`agent_faults_total{agent="agent-3", impact="failed"}`:                 1,
		`agent_faults_total{agent="agent-3", impact="healed"}`:                 0,
		`agent_last_fault_timestamp_seconds{agent="agent-3", impact="failed"}`: 1800000000,
	})
	got.wantNone(t, "10.0.0.8", "content")

	for n := range agentLimit {
		m.ObserveRun(fmt.Sprint("pod", n), nil, []inspect.Record{fault})
	}
	scrape(t, m).wantNone(t, "agent-3")
}

func TestIdleHostsMakeRoom(t *testing.T) {
	m, now := New(Options{MaxHosts: 2}), time.Now()
	old := handshake("old.test", inspect.ResultOK, now.Add(-idleAfter-time.Minute))
	old.Expiry = now
	m.Observe(old)
	m.Observe(handshake("busy.test", inspect.ResultOK, now))
	got := scrape(t, m)
	got.want(t, page{`handshakes_total{host="old.test", result="ok"}`: 1})
	got.wantNone(t, "certificate_expiry")

	m.Observe(handshake("new.test", inspect.ResultOK, now))
	got = scrape(t, m)
	got.want(t, page{`handshakes_total{host="new.test", result="ok"}`: 1, `handshakes_total{host="busy.test", result="ok"}`: 1})
	got.wantNone(t, "old.test", `host="other"`)
}

// Whatever a host is called, the page parses and the handshake is counted once.
func FuzzHostLabel(f *testing.F) {
	for _, seed := range []string{"a.test", "::1", "", `a"} 9` + "\n", `\`, "\xff", "a,b={c}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, host string) {
		m := New(Options{Version: host})
		m.Observe(handshake(host, inspect.ResultOK, time.Now()))
		m.ObserveRun(host, nil, []inspect.Record{finding(host, inspect.DNSFailure, inspect.Error, "", time.Now())})
		got := scrape(t, m)
		label := other
		if fitsLabel(host) {
			label = host
		}
		got.want(t, page{fmt.Sprintf(`handshakes_total{host=%q, result="ok"}`, label): 1})
	})
}

func TestRunsAreCountedByTheChosenLabels(t *testing.T) {
	m := New(Options{Labels: []string{"pool"}})
	failed := []inspect.Record{finding("a.test", inspect.DNSFailure, inspect.Error, "", time.Now())}
	m.ObserveRun("a1", map[string]string{"pool": "west", "commit": "c0ffee"}, failed)
	m.ObserveRun("a2", map[string]string{"pool": "east"}, nil)
	m.ObserveRun("a3", nil, failed)
	for n := range valueLimit {
		m.ObserveRun("a4", map[string]string{"pool": fmt.Sprint(n)}, nil)
	}
	got := scrape(t, m)
	got.want(t, page{
		`label_runs_total{label="pool", value="east"}`:                                        1,
		`label_runs_total{label="pool", value="other"}`:                                       2,
		`label_faults_total{impact="failed", kind="dns_failure", label="pool", value="west"}`: 1,
		`label_faults_total{impact="failed", kind="dns_failure", label="pool", value="east"}`: 0,
	})
	got.wantNone(t, "c0ffee")
}

func TestHandlerServesWhatARegistryWould(t *testing.T) {
	m := busy()
	var text strings.Builder
	families, err := m.registry().Gather()
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&text, family)
	}
	served := slices.Collect(strings.Lines(scrapeText(m)))
	served = slices.DeleteFunc(served, func(line string) bool { return !strings.Contains(line, prefix) })
	if diff := cmp.Diff(slices.Sorted(strings.Lines(text.String())), slices.Sorted(slices.Values(served))); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
