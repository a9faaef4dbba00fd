package stderrscan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const goSays = "Error: local error: tls: bad record MAC\n"

func TestPhrasesAreFoundWhereverAWriteEnds(t *testing.T) {
	for text, want := range map[string]inspect.Direction{
		goSays: inspect.Download,
		"curl: (56) OpenSSL SSL_read: error:0A000119:SSL routines::decryption failed or bad record mac": inspect.Download,
		"npm error code ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC":                                    inspect.Download,
		"GnuTLS recv error (-24): Decryption has failed.":                                               inspect.Download,
		"javax.net.ssl.SSLException: Tag mismatch!":                                                     inspect.Download,
		"\x1b[31m│\x1b[0m \x1b[0mlocal error: tls: bad\n\x1b[31m│\x1b[0m \x1b[0mrecord MAC":             inspect.Download,
		"write: remote error: tls: bad record MAC":                                                      inspect.Upload,
		"[SSL: SSLV3_ALERT_BAD_RECORD_MAC]":                                                             inspect.Upload,
		"bad record in MAC table; a tag; mismatch":                                                      "",
	} {
		for cut := range len(text) {
			var tracker Tracker
			fmt.Fprint(&tracker, strings.Repeat("noise ", 20)+text[:cut])
			fmt.Fprint(&tracker, text[cut:])
			if tracker.run.said != want {
				t.Fatalf("%q cut at %d: got %q, want %q", text, cut, tracker.run.said, want)
			}
		}
	}
}

// Whether a complaint is found does not depend on how the text was cut up, and little of it is kept.
func FuzzScanner(f *testing.F) {
	f.Add([]byte(goSays), uint8(3))
	f.Add([]byte("bad \x1b[1mrecord\n\n|  mac"), uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		want := new(scanner).scan(text) != ""
		var pieces scanner
		var got bool
		for piece := range slices.Chunk(text, int(size)+1) {
			got = pieces.scan(piece) != "" || got
		}
		if got != want || len(pieces.window) > overlap {
			t.Errorf("found in pieces: %v, whole: %v, with %d bytes kept", got, want, len(pieces.window))
		}
	})
}

func tunnel(host string, received int64, edits ...func(*inspect.Transfer)) inspect.Record {
	transfer := inspect.Transfer{Time: time.Now(), Target: inspect.Target{Host: host, Port: 443}, Address: "10.1.0.4", Received: received}
	for _, edit := range edits {
		edit(&transfer)
	}
	return transfer
}

func dropped(t *inspect.Transfer)     { t.Dropped = true }
func earlier(t *inspect.Transfer)     { t.Time = t.Time.Add(-time.Hour) }
func intercepted(t *inspect.Transfer) { t.Intercepted = true }
func uploaded(t *inspect.Transfer)    { t.Sent = 1 << 20 }

func TestConclude(t *testing.T) {
	damage := inspect.Finding{Kind: inspect.BadRecordMAC, Severity: inspect.Error}
	healed := inspect.Finding{Kind: inspect.BadRecordMAC, Severity: inspect.Warning, Outcome: inspect.Healed}
	shook := func(host string, result inspect.Result) inspect.Record {
		return inspect.Handshake{Target: inspect.Target{Host: host, Port: 443}, Result: result}
	}
	const right, wrong = inspect.ResultOK, inspect.ResultWrongCertificate
	type records = []inspect.Record
	for name, c := range map[string]struct {
		stderr    string
		succeeded bool
		records   records
		blamed    string
		transient bool
	}{
		"an ordinary failure":   {stderr: "no such file", records: records{tunnel("a", 9, dropped)}},
		"the dropped download":  {stderr: goSays, records: records{tunnel("a", 99), tunnel("b", 9, dropped, earlier)}, blamed: "b error", transient: true},
		"else the nearest":      {stderr: goSays, records: records{tunnel("a", 99, earlier), tunnel("b", 9), tunnel("c", 1)}, blamed: "b error", transient: true},
		"an upload":             {stderr: "alert bad record mac", records: records{tunnel("a", 99), tunnel("b", 9, uploaded)}, blamed: "b error", transient: true},
		"never a decrypted one": {stderr: goSays, records: records{tunnel("a", 99, intercepted)}, transient: true},
		"found already":         {stderr: goSays, records: records{damage, tunnel("a", 9, dropped)}, transient: true},
		"another was healed":    {stderr: goSays, records: records{healed, tunnel("a", 9)}, blamed: "a error", transient: true},
		"always the wrong name": {records: records{shook("a", right), shook("b", wrong), shook("b", wrong)}},
		"right, then wrong":     {records: records{shook("a", right), shook("a", wrong)}, transient: true},
		"wrong, then right":     {records: records{shook("a", wrong), shook("a", right)}, transient: true},
		"healed alone":          {records: records{healed}},
		"the command retried":   {stderr: goSays, succeeded: true, records: records{tunnel("a", 9, dropped)}, blamed: "a warning", transient: true},
		"the command quoted it": {stderr: goSays, succeeded: true, records: records{tunnel("a", 9)}, transient: true},
	} {
		t.Run(name, func(t *testing.T) {
			var tracker Tracker
			for _, record := range c.records {
				tracker.Observe(record)
			}
			fmt.Fprint(&tracker, c.stderr)
			got, blamed := tracker.Conclude(!c.succeeded), ""
			for _, f := range got.Findings {
				blamed += f.Host + " " + string(f.Severity)
				if f.Confidence != inspect.Probable || f.Summary == "" || f.Advice == "" {
					t.Errorf("%+v", f)
				}
			}
			if blamed != c.blamed || got.Transient != c.transient {
				t.Errorf("blamed %q, transient %v", blamed, got.Transient)
			}
			if next := tracker.Conclude(true); next.Transient || len(next.Findings) > 0 {
				t.Errorf("the next run inherits %+v", next)
			}
		})
	}
}

func TestTheDroppedDownloadOutlivesManyTunnels(t *testing.T) {
	var tracker Tracker
	tracker.Observe(tunnel("culprit", 1, dropped))
	for range 10 * candidateLimit {
		tracker.Observe(tunnel("other", 99))
	}
	fmt.Fprint(&tracker, goSays)
	if kept := len(tracker.run.tunnels); kept > candidateLimit {
		t.Errorf("%d tunnels are kept", kept)
	}
	if found := tracker.Conclude(true).Findings; len(found) != 1 || found[0].Host != "culprit" {
		t.Errorf("%+v", found)
	}
}

func TestTransient(t *testing.T) {
	for _, c := range []struct {
		kind  inspect.Kind
		cause inspect.Cause
		want  bool
	}{
		{inspect.BadRecordMAC, inspect.CauseTwoAlerts, true},
		{inspect.ConnectionLost, inspect.CauseReset, true},
		{inspect.ConnectionLost, inspect.CauseUnterminated, false},
		{inspect.HandshakeFailed, inspect.CauseSilent, true},
		{inspect.HandshakeFailed, inspect.CauseParentBadLogin, false},
		{inspect.WrongCertificate, "", false},
		{inspect.DNSFailure, inspect.CauseNoSuchName, false},
	} {
		if got := Transient(inspect.Finding{Kind: c.kind, Severity: inspect.Error, Evidence: inspect.Evidence{Cause: c.cause}}); got != c.want {
			t.Errorf("%s, %s: %v", c.kind, c.cause, got)
		}
	}
}
