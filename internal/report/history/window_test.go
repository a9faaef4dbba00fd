package history

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

func TestWindowFollowsTheHistory(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	before := open(t, dir)
	before.Observe(handshake("a.test", 1, now.Add(-2*time.Hour)))
	before.Observe(handshake("a.test", 1, now))
	must(t, before.Close())

	l := open(t, dir)
	defer l.Close()
	windows := l.Windows(report.CollectorOptions{})
	want := func(span time.Duration, handshakes int) {
		t.Helper()
		l.flush()
		r, err := windows.Report(span)
		if got := r.Totals().Handshakes; got != handshakes || err != nil {
			t.Errorf("%d handshakes in the last %v, want %d; %v", got, span, handshakes, err)
		}
	}
	want(time.Hour, 1)
	want(3*time.Hour, 2)
	l.Observe(handshake("a.test", 1, now))
	want(time.Hour, 2)
	want(time.Hour, 2)
	must(t, l.store.rotate(now))
	for range 5 {
		l.Observe(handshake("a.test", 1, now))
	}
	want(time.Hour, 7)
}

func TestWindowAdmitsThatTheHistoryIsFailing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(dir, nil, 0o600))
	l := Open(dir, func(error) {})
	defer l.Close()
	if _, err := l.Windows(report.CollectorOptions{}).Report(time.Hour); err == nil {
		t.Error("a history that cannot be kept passes for an empty one")
	}
}

func TestRunsAreReadBackWithTheirFaults(t *testing.T) {
	dir, now := t.TempDir(), time.Now().UTC().Round(0)
	fault := finding(443, now)
	fault.Severity = inspect.Error
	remote := fault
	remote.Client = "10.0.0.7"

	l, live := open(t, dir), report.NewCollector(report.CollectorOptions{})
	for _, to := range []interface {
		SetRun(report.Run)
		Observe(inspect.Record)
		ObserveRun(report.Run, []inspect.Record)
	}{l, live} {
		to.SetRun(report.Run{ID: "daemon", Machine: "proxy-0"})
		to.Observe(fault)
		to.Observe(remote)
		to.ObserveRun(report.Run{ID: "red", Agent: "agent-1", ExitCode: new(1), Labels: map[string]string{"pool": "west"}},
			[]inspect.Record{handshake("bad.test", 443, now), fault, fault, inspect.Transfer{Time: now, Target: fault.Target, Received: 1 << 20, Dropped: true}})
		to.ObserveRun(report.Run{ID: "green", Agent: "agent-2", ExitCode: new(0)}, nil)
	}
	must(t, l.Close())

	stored := report.NewCollector(report.CollectorOptions{})
	must(t, Read(dir, now, stored.ObserveFrom))
	got, want := stored.Report(), live.Report()
	if diff := cmp.Diff(want.ByAgent, got.ByAgent) + cmp.Diff(want.ByLabel, got.ByLabel) + cmp.Diff(want.Hosts, got.Hosts); diff != "" || len(got.ByAgent) != 2 || len(got.Direct) != 2 {
		t.Errorf("%d agents\n%s", len(got.ByAgent), diff)
	}
}
