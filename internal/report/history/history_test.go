package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		os.Exit(writerProcess(dir, os.Args[1]))
	}
	goleak.VerifyTestMain(m)
}

// handshake and finding number their records in the port.
func handshake(host string, n int, when time.Time) inspect.Handshake {
	return inspect.Handshake{Time: when, Target: inspect.Target{Host: host, Port: n}, Result: inspect.ResultOK}
}

func finding(n int, when time.Time) inspect.Finding {
	return inspect.Finding{Time: when, Target: inspect.Target{Host: "bad.test", Port: n}, Kind: inspect.BadRecordMAC}
}

func lines(records ...inspect.Record) []byte {
	var out bytes.Buffer
	for _, r := range records {
		encode(json.NewEncoder(&out), entry{record: r}, time.Unix(1800000000, 0))
	}
	return out.Bytes()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(t testing.TB, dir string, since time.Time) (records []inspect.Record) {
	t.Helper()
	must(t, Read(dir, since, func(_ *report.Run, r inspect.Record) { records = append(records, r) }))
	return records
}

func wantRecords(t *testing.T, dir string, want ...inspect.Record) {
	t.Helper()
	if diff := cmp.Diff(want, readAll(t, dir, time.Time{})); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
}

func open(t *testing.T, dir string) *Log {
	return Open(dir, func(err error) { t.Errorf("warned: %v", err) })
}

func sample() []inspect.Record {
	when := time.Date(2026, 1, 31, 9, 30, 0, 5e8, time.UTC)
	target := inspect.Target{Host: "acct.blob.core.windows.net", Port: 443}
	return []inspect.Record{
		inspect.Finding{
			Time: when, Target: target, Kind: inspect.WrongCertificate, Severity: inspect.Warning, Confidence: inspect.Confirmed,
			Outcome: inspect.Healed, Summary: "10.1.0.4 served an Azure Key Vault certificate", Advice: "Correct the A record.",
			Evidence: inspect.Evidence{
				Address: "10.1.0.4", BetterAddress: "10.1.0.7", Remedy: inspect.RemedyOtherAddress,
				Certificate: inspect.Certificate{Names: []string{"*.vault.azure.net"}, NameCount: 1},
				Provenance:  inspect.Provenance{Source: inspect.SourceDNS, Chain: []string{"acct.privatelink.blob.core.windows.net"}, TTL: 30},
			},
		},
		inspect.Handshake{
			Time: when.Add(time.Second), Target: target, Result: inspect.ResultOK, Address: "10.1.0.7", Duration: 12 * time.Millisecond,
			Session: inspect.Session{Version: "TLS 1.3", Cipher: "TLS_AES_128_GCM_SHA256", Issuer: "Example Root", Expiry: when.AddDate(0, 3, 1)},
		},
		inspect.Transfer{Time: when.Add(2 * time.Second), Target: target, Address: "10.1.0.7", Sent: 1800, Received: 52000},
	}
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	wantRecords(t, "testdata/v1", sample()...)
	fixture, err := os.ReadFile("testdata/v1/events.jsonl")
	must(t, err)
	if diff := cmp.Diff(strings.Fields(string(fixture)), strings.Fields(string(lines(sample()...)))); diff != "" {
		t.Errorf("the format has changed:\n%s", diff)
	}
	if !bytes.HasPrefix(fixture, []byte(findingPrefix)) {
		t.Error("a finding's line does not start with findingPrefix")
	}
}

func TestCredentialsAndDetailsAreNotKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	l := open(t, dir)
	for _, r := range append(sample(), inspect.Credential{Fingerprint: "abc"}, inspect.Timing{}, inspect.Notice{Reason: "forbidden", Detail: "a client"}) {
		l.Observe(r)
	}
	must(t, l.Close())
	l.Observe(sample()[0])
	must(t, l.Close())
	wantRecords(t, dir, append(sample(), inspect.Notice{Reason: "forbidden"})...)
	if info, _ := os.Stat(filepath.Join(dir, currentFile)); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v lets others read the history", info.Mode())
	}
}

func TestRecordsReachTheFileWithoutClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir)
		defer l.Close()
		for n := 1; n <= 2; n++ { // the second finds the timer stopped
			l.Observe(handshake("a.test", n, time.Now()))
			lab.Eventually(lab.Within(t, 10*time.Second), n, func() int { return len(readAll(t, dir, time.Time{})) })
		}
	})
}

func TestSince(t *testing.T) {
	all := sample()
	if diff := cmp.Diff(all[1:], readAll(t, "testdata/v1", all[1].(inspect.Handshake).Time)); diff != "" {
		t.Error(diff)
	}
}

func TestNoHistory(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		if err := Read(dir, time.Time{}, nil); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("reading made %v", left)
		}
	}
}

func TestDamageCostsOneLine(t *testing.T) {
	now := time.Now()
	first, last := handshake("a.test", 1, now), handshake("a.test", 2, now)
	for name, damage := range map[string]string{
		"torn":          `{"version":1,"handshake":{"ti`,
		"zeros":         strings.Repeat("\x00", 4096),
		"overlong":      strings.Repeat(" ", lineLimit) + string(lines(first)),
		"empty lines":   "\n\r\n",
		"no host":       `{"version":1,"handshake":{}}` + "\n",
		"later type":    `{"version":1,"weather":{"host":"a.test"}}` + "\n",
		"later version": strings.Replace(string(lines(first)), `"version":1`, `"version":2`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, currentFile), append(lines(first), damage...), 0o600))
			wantRecords(t, dir, first)
			l := open(t, dir)
			l.Observe(last)
			must(t, l.Close())
			wantRecords(t, dir, first, last)
		})
	}
}

func TestLaterVersionIsNamed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, currentFile), []byte(`{"version":2,"finding":[]}`+"\n"), 0o600))
	if err := Read(dir, time.Time{}, nil); err == nil || !strings.Contains(err.Error(), "upgrade tlsmedic") {
		t.Errorf("got %v", err)
	}
}

func TestOutageWarnsOnceAndRecovers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(dir, nil, 0o600)) // a file in the folder's place stops root too
	var warnings []error
	l := Open(dir, func(err error) { warnings = append(warnings, err) })
	for n := range 3 {
		l.Observe(handshake("lost.test", n, time.Now()))
		l.flush()
	}
	must(t, os.Remove(dir))
	kept := handshake("kept.test", 1, time.Now())
	l.Observe(kept)
	must(t, l.Close())
	wantRecords(t, dir, kept)
	if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), dir) {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestHungDiskNeverBlocksAndFindingsStillFit(t *testing.T) {
	dir := t.TempDir()
	var warnings atomic.Int32
	l := Open(dir, func(error) { warnings.Add(1) })
	l.writing.Lock()
	var success inspect.Record = handshake("a.test", 1, time.Now())
	for range 2 * queueLimit {
		l.Observe(success)
	}
	fault := finding(1, time.Now())
	l.Observe(fault)
	l.mu.Lock()
	if len(l.queue) != queueLimit+1 {
		t.Errorf("%d records are queued", len(l.queue))
	}
	l.queue = l.queue[len(l.queue)-1:] // writing the rest would only take time
	l.mu.Unlock()
	l.writing.Unlock()
	must(t, l.Close())
	wantRecords(t, dir, fault)
	if warnings.Load() != 1 {
		t.Errorf("%d warnings", warnings.Load())
	}
}

// FuzzDecode checks that whatever is read is clean, and would be written and read back the same.
func FuzzDecode(f *testing.F) {
	for _, r := range sample() {
		f.Add(lines(r))
	}
	f.Add([]byte(`{"version":1,"finding":{"host":"a\n::debug::","kind":"\u001b[2J","evidence":{"chain":["##vso[x]"]}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		e, _, _ := decode(text)
		record := e.record
		written := lines(record)
		if record == nil || len(written) == 0 {
			return
		}
		for _, marker := range []string{"##", `\u001b`, "\u202e"} {
			if bytes.Contains(bytes.ReplaceAll(written, []byte(`\\`), nil), []byte(marker)) {
				t.Errorf("%q survives in %s", marker, written)
			}
		}
		if again, _, _ := decode(written); !bytes.Equal(lines(again.record), written) {
			t.Errorf("%s reads back as %s", written, lines(again.record))
		}
	})
}

func BenchmarkObserveAndWrite(b *testing.B) {
	l := Open(b.TempDir(), func(err error) { b.Error(err) })
	h := sample()[1].(inspect.Handshake)
	h.Time = time.Now()
	var record inspect.Record = h
	for n := 1; b.Loop(); n++ {
		if l.Observe(record); n%5000 == 0 {
			l.flush()
		}
	}
	must(b, l.Close())
}

func BenchmarkDecode(b *testing.B) {
	text := lines(sample()[1])
	for b.Loop() {
		decode(text)
	}
}
