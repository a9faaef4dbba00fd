package logging

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func target() inspect.Target { return inspect.Target{Host: "a.test", Port: 443} }

func finding() inspect.Finding {
	return inspect.Finding{
		Target: target(), Kind: inspect.BadRecordMAC, Severity: inspect.Error,
		Summary: "A record arrived damaged.", Evidence: inspect.Evidence{Address: "10.1.0.4"},
	}
}

// logged returns the lines for records, each observed times times.
func logged(options Options, times int, records ...inspect.Record) string {
	var out bytes.Buffer
	log := New(&out, options)
	for range times {
		for _, record := range records {
			log.Observe(record)
		}
	}
	log.Close()
	return out.String()
}

func TestFindingIsOneJSONLine(t *testing.T) {
	var line struct {
		Level, Msg, Host, Kind string
		Evidence               struct{ Address string }
	}
	if err := json.Unmarshal([]byte(logged(Options{}, 1, finding())), &line); err != nil {
		t.Fatal(err)
	}
	if line.Level != "error" || line.Msg != finding().Summary || line.Host != "a.test" || line.Kind != "bad_record_mac" || line.Evidence.Address != "10.1.0.4" {
		t.Errorf("%+v", line)
	}
}

func TestNoticesAreSampledAndFindingsAreNot(t *testing.T) {
	out := logged(Options{}, 1000, finding(), inspect.Notice{Reason: "bad_request"})
	if findings, notices := strings.Count(out, "bad_record_mac"), strings.Count(out, "bad_request"); findings != 1000 || notices == 0 || notices == 1000 {
		t.Errorf("%d findings and %d notices", findings, notices)
	}
}

func TestWhatEachSettingShows(t *testing.T) {
	records := []inspect.Record{finding(), inspect.Handshake{Target: target()}, inspect.Transfer{Target: target()}, inspect.Notice{Reason: "forbidden"}}
	for options, want := range map[Options]int{{}: 2, {Level: zap.DebugLevel}: 4, {Level: zap.ErrorLevel}: 1, {NoFindings: true}: 1} {
		if out := logged(options, 1, records...); strings.Count(out, "\n") != want {
			t.Errorf("%+v: want %d lines, got\n%s", options, want, out)
		}
	}
	if out := logged(Options{Console: true}, 1, finding()); !strings.Contains(out, "ERROR  A record arrived damaged.") {
		t.Errorf("console: %s", out)
	}
}

func TestHandshakesAreFreeUnlessDebugging(t *testing.T) {
	log := New(io.Discard, Options{})
	defer log.Close()
	var record inspect.Record = inspect.Handshake{Target: target()}
	if allocations := testing.AllocsPerRun(100, func() { log.Observe(record) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestBlockedWriterStallsNothing(t *testing.T) {
	reader, writer := io.Pipe()
	log := New(writer, Options{})
	long := finding()
	long.Advice = strings.Repeat("x", queueLimit/10)
	for range 30 {
		log.Observe(long)
	}
	read := make(chan []byte)
	go func() {
		out, _ := io.ReadAll(reader)
		read <- out
	}()
	log.Close()
	writer.Close()
	if !bytes.Contains(<-read, []byte("log lines were dropped")) {
		t.Error("the log does not say that it dropped lines")
	}
}
