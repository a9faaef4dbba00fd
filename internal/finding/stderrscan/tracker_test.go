package stderrscan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const goSays = "Error: local error: tls: bad record MAC\n"

func TestPhrasesAreFoundWhereverAWriteEnds(t *testing.T) {
	for text, want := range map[string]sign{
		goSays: damagedDownload,
		"curl: (56) OpenSSL SSL_read: error:0A000119:SSL routines::decryption failed or bad record mac": damagedDownload,
		"npm error code ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC":                                    damagedDownload,
		"GnuTLS recv error (-24): Decryption has failed.":                                               damagedDownload,
		"javax.net.ssl.SSLException: Tag mismatch!":                                                     damagedDownload,
		"\x1b[31m│\x1b[0m \x1b[0mlocal error: tls: bad\n\x1b[31m│\x1b[0m \x1b[0mrecord MAC":             damagedDownload,
		"write: remote error: tls: bad record MAC":                                                      damagedUpload,
		"[SSL: SSLV3_ALERT_BAD_RECORD_MAC]":                                                             damagedUpload,
		"a.xml:1: parser error : Opening and ending tag mismatch: a line 1 and b":                       0,
		"javax.net.ssl.SSLException: Tag mismatch":                                                      damagedDownload,
		"bad record in MAC table; a tag; mismatch":                                                      0,
		"SSL: RECORD_LAYER_FAILURE":                                                                     damagedDownload,
		"HTTP/2 stream 5 was not closed cleanly":                                                        streamReset,
	} {
		for cut := range len(text) {
			var tracker Tracker
			fmt.Fprint(&tracker, strings.Repeat("noise ", 20)+text[:cut])
			fmt.Fprint(&tracker, text[cut:])
			if tracker.run.said != want {
				t.Fatalf("%q cut at %d: got %b, want %b", text, cut, tracker.run.said, want)
			}
		}
	}
}

// Whether a complaint is found does not depend on how the text was cut up, and little of it is kept.
func FuzzScanner(f *testing.F) {
	f.Add([]byte(goSays), uint8(3))
	f.Add([]byte("bad \x1b[1mrecord\n\n|  mac"), uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		want := new(scanner).scan(text) != 0
		var pieces scanner
		var got bool
		for piece := range slices.Chunk(text, int(size)+1) {
			got = pieces.scan(piece) != 0 || got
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

func reported(t *inspect.Transfer)  { t.End.Reported = true }
func byServer(t *inspect.Transfer)  { t.End.ByServer = true }
func idle(t *inspect.Transfer)      { t.End.Quiet = time.Minute }
func waiting(t *inspect.Transfer)   { t.End.Waiting = true }
func long(t *inspect.Transfer)      { t.End.Age = time.Minute }
func anonymous(t *inspect.Transfer) { t.End.Anonymous = true }

const large = 1 << 20

func TestConclude(t *testing.T) {
	damage := inspect.Finding{
		Time: time.Now().Add(time.Minute), Target: inspect.Target{Host: "a", Port: 443}, Kind: inspect.BadRecordMAC, Severity: inspect.Error,
		Evidence: inspect.Evidence{Cause: inspect.CauseTwoAlerts, Obstacle: inspect.ObstacleTunnel},
	}
	healed := inspect.Finding{Kind: inspect.BadRecordMAC, Severity: inspect.Warning, Outcome: inspect.Healed}
	noName := inspect.Finding{Kind: inspect.DNSFailure, Severity: inspect.Error}
	shook := func(host string, result inspect.Result) inspect.Record {
		return inspect.Handshake{Target: inspect.Target{Host: host, Port: 443}, Result: result}
	}
	const right, wrong = inspect.ResultOK, inspect.ResultWrongCertificate
	const curlTimeout, curlCut = "Operation timed out after 60000 milliseconds", "transfer closed with 9 bytes remaining"
	type records = []inspect.Record
	for name, c := range map[string]struct {
		stderr                 string
		succeeded, interrupted bool
		records                records
		blamed                 string
		weight                 Weight
	}{
		"an ordinary failure":   {stderr: "no such file", records: records{tunnel("a", 9, dropped), tunnel("b", large, idle), tunnel("c", large, byServer, anonymous)}},
		"the dropped download":  {stderr: goSays, records: records{tunnel("a", 99), tunnel("b", 9, dropped, earlier)}, blamed: "b command_said error;", weight: Proof},
		"else the busiest":      {stderr: goSays, records: records{tunnel("a", large, earlier), tunnel("b", large), tunnel("c", 1)}, blamed: "b command_said error;", weight: Suspicion},
		"an upload":             {stderr: "alert bad record mac", records: records{tunnel("b", 9, uploaded), tunnel("a", large)}, blamed: "b command_said error;", weight: Suspicion},
		"never a decrypted one": {stderr: goSays, records: records{tunnel("a", 99, intercepted)}},
		"found already":         {stderr: goSays, records: records{damage, tunnel("a", large, dropped, reported), tunnel("b", large)}, weight: Proof},
		"every occurrence": {
			stderr: goSays, records: records{damage, tunnel("a", large, reported), tunnel("b", large, dropped, earlier), tunnel("c", large, dropped)},
			blamed: "b command_said error;c command_said error;", weight: Proof,
		},
		"another was healed":    {stderr: goSays, records: records{healed, tunnel("a", 9)}, blamed: "a command_said error;", weight: Suspicion},
		"always the wrong name": {records: records{shook("a", right), shook("b", wrong), shook("b", wrong)}},
		"right, then wrong":     {records: records{shook("a", right), shook("a", wrong)}, weight: Passing},
		"wrong, then right":     {records: records{shook("a", wrong), shook("a", right)}, weight: Passing},
		"words alone":           {stderr: goSays},
		"words long after":      {stderr: goSays, records: records{tunnel("a", large, earlier)}},
		"healed alone":          {records: records{healed}},
		"the command retried":   {stderr: goSays, succeeded: true, records: records{tunnel("a", 9, dropped)}, blamed: "a command_said warning;"},
		"the command quoted it": {stderr: goSays, succeeded: true, records: records{tunnel("a", 9)}},

		"a silent client":           {records: records{tunnel("a", large, dropped)}, blamed: "a dropped error;", weight: Suspicion},
		"dropped long before":       {records: records{tunnel("a", large, dropped, earlier)}, blamed: "a dropped warning;", weight: Suspicion},
		"dropped, and content":      {succeeded: true, records: records{tunnel("a", large, dropped)}},
		"dropped for a signal":      {interrupted: true, records: records{tunnel("a", large, dropped)}},
		"dropped for a full disk":   {stderr: "No space left on device", records: records{tunnel("a", large, dropped)}},
		"dropped for another host":  {records: records{noName, tunnel("a", large, dropped)}},
		"hung, and was killed":      {interrupted: true, records: records{tunnel("a", large, idle, waiting)}, blamed: "a silent error;", weight: Suspicion},
		"hung, and said so":         {stderr: curlTimeout, records: records{tunnel("a", large, idle)}, blamed: "a silent error;", weight: Passing},
		"too slow":                  {stderr: curlTimeout, records: records{tunnel("a", large, long, dropped)}, blamed: "a slow error;", weight: Passing},
		"stream reset":              {stderr: "HTTP/2 stream 5 was not closed cleanly", records: records{tunnel("a", large)}, blamed: "a stream_reset error;", weight: Passing},
		"closed between records":    {stderr: curlCut, records: records{tunnel("a", large, byServer), tunnel("b", large)}, blamed: "a cut error;", weight: Passing},
		"words with no evidence":    {stderr: curlCut, records: records{tunnel("a", large)}},
		"nginx wants a certificate": {stderr: "returned error: 400", records: records{tunnel("a", 999, anonymous)}, blamed: "a no_client_certificate error;"},
	} {
		t.Run(name, func(t *testing.T) {
			var tracker Tracker
			for _, record := range c.records {
				tracker.Observe(record)
			}
			fmt.Fprint(&tracker, c.stderr)
			if c.interrupted {
				tracker.Interrupt()
			}
			got, blamed := tracker.Conclude(!c.succeeded), ""
			for _, f := range got.Findings {
				blamed += fmt.Sprintf("%s %s%s %s;", f.Host, f.Evidence.Cause, f.Evidence.Reason, f.Severity)
				if f.Confidence != inspect.Probable || f.Summary == "" || f.Advice == "" {
					t.Errorf("%+v", f)
				}
			}
			weight := Nothing
			if got.Varies {
				weight = Passing
			}
			for _, record := range c.records {
				if f, ok := record.(inspect.Finding); ok {
					got.Findings = append(got.Findings, f)
				}
			}
			for _, f := range got.Findings {
				weight = max(weight, got.Weigh(f))
			}
			if blamed != c.blamed || weight != c.weight {
				t.Errorf("blamed %q, weight %v", blamed, weight)
			}
			if next := tracker.Conclude(true); next.Varies || next.Complained || len(next.Findings) > 0 {
				t.Errorf("the next run inherits %+v", next)
			}
		})
	}
}

// The second download fits the socket's buffers, so its server closes first and the tunnel shows nothing.
func TestComplaintIsNotOfATunnelThatBeganAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const age = 15 * time.Millisecond
		var tracker Tracker
		for i, end := range []func(*inspect.Transfer){dropped, byServer, dropped} {
			time.Sleep(2 * age)
			tracker.Observe(tunnel(fmt.Sprint("host", i), large, end, func(t *inspect.Transfer) { t.End.Age = age }))
			fmt.Fprint(&tracker, goSays)
		}
		if got := tracker.Conclude(true).Findings; len(got) != 3 {
			t.Errorf("%d findings: %+v", len(got), got)
		}
	})
}

func TestRevise(t *testing.T) {
	reset := inspect.Finding{Kind: inspect.ConnectionLost, Severity: inspect.Warning, Evidence: inspect.Evidence{Cause: inspect.CauseReset}}
	unused := inspect.Finding{Time: time.Now(), Kind: inspect.HandshakeFailed, Severity: inspect.Info, Evidence: inspect.Evidence{Cause: inspect.CauseNoRequest}}
	for _, c := range []struct {
		found  inspect.Finding
		stderr string
		failed bool
		want   inspect.Severity
	}{
		{reset, "", false, inspect.Warning},
		{reset, "", true, inspect.Error},
		{unused, "npm error code SELF_SIGNED_CERT_IN_CHAIN", false, inspect.Info},
		{unused, "npm error code SELF_SIGNED_CERT_IN_CHAIN", true, inspect.Error},
		{unused, "", true, inspect.Warning},
	} {
		var tracker Tracker
		fmt.Fprint(&tracker, c.stderr)
		if got := tracker.Conclude(c.failed).Revise(c.found); got.Severity != c.want {
			t.Errorf("%+v: %s", c, got.Severity)
		}
	}
}

func TestDamageIsToldAsSoonAsWordsAndTunnelAgree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		tracker := Tracker{OnDamage: func(target inspect.Target) { told = append(told, target.Host) }}
		tracker.Observe(tunnel("sound", large))
		tracker.Observe(tunnel("before", large, dropped))
		time.Sleep(time.Second)
		tracker.Observe(tunnel("small", 999, dropped))
		tracker.Observe(tunnel("idle", large, idle))
		fmt.Fprint(&tracker, goSays)
		tracker.Observe(tunnel("after", large))
		if !slices.Equal(told, []string{"before", "after"}) {
			t.Errorf("told of %q", told)
		}
	})
}

func TestFailedCommandIsToldOfThePublicPath(t *testing.T) {
	const host = "acct.blob.core.windows.net"
	l := lab.Start(t)
	l.DNS.Set(host, lab.Answer{Chain: []string{"acct.privatelink.blob.core.windows.net", "blob.x.store.core.windows.net"}, IPs: []string{"10.1.0.4"}})
	tracker := Tracker{Resolver: dnscheck.NewResolver(dnscheck.Config{Server: l.DNS.Addr})}
	tracker.Resolver.Lookup(t.Context(), host)
	for _, failed := range []bool{false, true} {
		tracker.Observe(tunnel(host, 999))
		fmt.Fprint(&tracker, "StatusCode=403")
		got := tracker.Conclude(failed)
		if (len(got.Findings) == 1) != failed || failed && (got.Findings[0].Kind != inspect.PrivateLink || len(got.Findings[0].Evidence.Chain) != 2) {
			t.Errorf("failed %v: %+v", failed, got.Findings)
		}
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

func TestEachFailedCloneCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker Tracker
		for i := range 30 {
			time.Sleep(200 * time.Millisecond)
			if i%3 == 0 {
				tracker.Observe(tunnel("sound", large))
				continue
			}
			tracker.Observe(tunnel("damaged", large, func(t *inspect.Transfer) { t.Dropped = i%3 == 1 }))
			for range 2 {
				time.Sleep(time.Millisecond)
				fmt.Fprint(&tracker, "GnuTLS recv error (-24): Decryption has failed.\nfatal: early EOF\n")
			}
		}
		found := tracker.Conclude(true).Findings
		if len(found) != 20 || slices.ContainsFunc(found, func(f inspect.Finding) bool { return f.Host != "damaged" }) {
			t.Errorf("%d findings: %+v", len(found), found)
		}
	})
}

func TestFaultThatTheClientGotPastEarnsNothing(t *testing.T) {
	for complainsLast, want := range map[bool]Weight{false: Nothing, true: Proof} {
		synctest.Test(t, func(t *testing.T) {
			var tracker Tracker
			tracker.Observe(tunnel("a", large, dropped))
			if !complainsLast {
				fmt.Fprint(&tracker, goSays)
			}
			time.Sleep(time.Second)
			tracker.Observe(tunnel("a", 2*large, intercepted))
			if time.Sleep(time.Second); complainsLast {
				fmt.Fprint(&tracker, goSays)
			}
			if got := tracker.Conclude(true); len(got.Findings) != 1 || got.Weigh(got.Findings[0]) != want {
				t.Errorf("complains last %v: %+v", complainsLast, got.Findings)
			}
		})
	}
}
