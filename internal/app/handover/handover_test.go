package handover

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var files = inspect.Target{Host: "files.test", Port: 443}

// A daemon is a Receiver and all that it has counted.
type daemon struct {
	*Receiver
	mu           sync.Mutex
	runs         []report.Run
	records, own []inspect.Record
}

func newDaemon() *daemon { return newDaemonWithin(budget.ForProcess()) }

func newDaemonWithin(memory *budget.Budget) *daemon {
	d := new(daemon)
	d.Receiver = NewReceiver(Sinks{
		Learn: func(...judge.Lesson) {},
		Run: func(run report.Run, records []inspect.Record, _ bool) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.runs, d.records = append(d.runs, run), append(d.records, records...)
		},
		Record: func(record inspect.Record) { d.own = append(d.own, record) },
	}, memory)
	return d
}

func (d *daemon) post(body []byte, header ...string) int {
	req := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body))
	req.Header.Set("Content-Type", contentType)
	if len(header) > 0 {
		req.Header.Set(header[0], header[1])
	}
	reply := httptest.NewRecorder()
	d.ServeHTTP(reply, req)
	return reply.Code
}

func (d *daemon) hand(t *testing.T, m Message) {
	t.Helper()
	body, _ := m.encode(time.Now())
	if status := d.post(body); status != http.StatusNoContent {
		t.Fatalf("status %d", status)
	}
}

func all[T inspect.Record](records []inspect.Record) (some []T) {
	for _, record := range records {
		if r, ok := record.(T); ok {
			some = append(some, r)
		}
	}
	return some
}

func runWith(exitCode int) report.Run { return report.Run{ID: rand.Text(), ExitCode: &exitCode} }

func fault(kind inspect.Kind, confidence inspect.Confidence, evidence inspect.Evidence) inspect.Finding {
	return inspect.Finding{Time: time.Now(), Target: files, Kind: kind, Severity: inspect.Error, Confidence: confidence, Evidence: evidence}
}

func healed(f inspect.Finding, remedy inspect.Remedy) inspect.Finding {
	f.Severity, f.Outcome, f.Evidence.Remedy = inspect.Warning, inspect.Healed, remedy
	return f
}

func TestEachFaultCountsOnceWithWhatItDidToTheBuild(t *testing.T) {
	var (
		guess     = fault(inspect.BadRecordMAC, inspect.Probable, inspect.Evidence{Cause: inspect.CauseTwoAlerts})
		damage    = fault(inspect.BadRecordMAC, inspect.Confirmed, inspect.Evidence{Cause: inspect.CauseBadMAC})
		refused   = fault(inspect.HandshakeFailed, inspect.Confirmed, inspect.Evidence{Cause: inspect.CauseParentRefused})
		noName    = fault(inspect.DNSFailure, inspect.Confirmed, inspect.Evidence{Cause: inspect.CauseNoSuchName})
		wrong     = fault(inspect.WrongCertificate, inspect.Confirmed, inspect.Evidence{})
		wrongHere = fault(inspect.WrongCertificate, inspect.Confirmed, inspect.Evidence{Address: "10.0.0.9"})
		untrusted = fault(inspect.UntrustedCertificate, inspect.Confirmed, inspect.Evidence{})
	)
	type findings = []inspect.Finding
	for name, c := range map[string]struct {
		parent, run findings
		exitCode    int
		want        string
	}{
		"the run healed it":            {findings{guess}, findings{healed(damage, inspect.RemedyRange)}, 0, "bad_record_mac warning healed 10.0.0.1;"},
		"only the run saw it":          {nil, findings{guess}, 1, "bad_record_mac error  10.0.0.1;"},
		"the client got over it":       {findings{guess}, findings{guess}, 0, "bad_record_mac warning  10.0.0.1;"},
		"the parent healed it":         {findings{healed(wrongHere, inspect.RemedyOtherAddress)}, nil, 0, "wrong_certificate warning healed 10.0.0.9;"},
		"the parent knows why":         {findings{noName, noName}, findings{refused}, 1, "dns_failure error  10.0.0.1;"},
		"a client and a probe met it":  {findings{wrongHere, wrongHere}, findings{wrong}, 1, "wrong_certificate error  10.0.0.9;"},
		"a rerun got past it":          {findings{wrongHere}, findings{healed(wrong, inspect.RemedyRerun)}, 0, "wrong_certificate warning healed 10.0.0.9;"},
		"the parent failed to heal it": {findings{damage}, nil, 1, "bad_record_mac error  ;"},
		"only a probe met it":          {findings{untrusted, guess}, nil, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d, run := newDaemon(), runWith(c.exitCode)
			connections := d.ObserverOf(run.ID)
			connections.Observe(inspect.Handshake{Target: files, Address: "10.0.0.1", Result: inspect.ResultOK})
			for _, f := range c.parent {
				connections.Observe(f)
			}
			for range 2 {
				d.hand(t, NewMessage(run, with(new(Tally), c.run)))
			}
			connections.Observe(guess) // A diagnosis may take longer than the run.
			d.Close()

			got := ""
			for _, f := range all[inspect.Finding](d.records) {
				got += fmt.Sprintf("%s %s %s %s;", f.Kind, f.Severity, f.Outcome, f.Evidence.Address)
			}
			if got != c.want || len(d.runs) != 1 || len(d.own) != 0 {
				t.Errorf("got %q in %d runs, and %v as the daemon's own", got, len(d.runs), d.own)
			}
		})
	}
}

func TestWhatOnlyTheParentKnowsOutlivesARunThatNeverHandsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon()
		steered := healed(fault(inspect.WrongCertificate, inspect.Confirmed, inspect.Evidence{}), inspect.RemedyOtherAddress)
		d.ObserverOf(rand.Text()).Observe(steered)
		time.Sleep(holdTime + time.Second)
		synctest.Wait()
		if len(d.own) != 1 {
			t.Errorf("%d counted after the wait", len(d.own))
		}
		elsewhere := runWith(0)
		d.ObserverOf(elsewhere.ID).Observe(steered)
		d.hand(t, NewMessage(elsewhere, new(Tally)).elsewhere())
		d.ObserverOf(rand.Text()).Observe(steered)
		d.Close()
		if len(d.own) != 3 || len(d.runs) != 0 {
			t.Errorf("%d counted in the end, and %d runs", len(d.own), len(d.runs))
		}
	})
}

func TestParentDoesNotCountPlainHTTPAgain(t *testing.T) {
	for behind, want := range map[bool]int{true: 0, false: 2} {
		var traffic Tally
		traffic.Observe(inspect.Transfer{Target: files, Plain: true})
		d, run := newDaemon(), runWith(1)
		if behind {
			d.ObserverOf(run.ID).Observe(inspect.Handshake{Target: inspect.Target{Host: "other.test", Port: 443}})
		}
		d.hand(t, NewMessage(run, with(&traffic, []inspect.Finding{fault(inspect.ConnectionLost, inspect.Confirmed, inspect.Evidence{})})))
		if len(d.records) != want {
			t.Errorf("behind the daemon %t: %v", behind, d.records)
		}
	}
}

func TestRecordsAreFoldedAndAddUpAgain(t *testing.T) {
	var traffic Tally
	var findings []inspect.Finding
	for i := range 10_000 {
		traffic.Observe(inspect.Handshake{Target: files, Result: inspect.ResultOK, Duration: time.Duration(i%100) * time.Millisecond})
		traffic.Observe(inspect.Transfer{Target: files, Received: int64(10 * i), Dropped: i < 100 || i >= 9_997})
		findings = append(findings, fault(inspect.BadRecordMAC, inspect.Confirmed, inspect.Evidence{Offset: int64(i)}))
	}
	m, d := NewMessage(runWith(0), with(&traffic, findings)), newDaemon()
	d.hand(t, m)
	var received, dropped int64
	for _, transfer := range all[inspect.Transfer](d.records) {
		received += transfer.Received
		if transfer.Dropped {
			dropped++
		}
	}
	if n := len(all[inspect.Handshake](d.records)); len(m.entries) > 10+detailLimit || len(d.records) != 30_000 || n != 10_000 || received != 10*9_999*10_000/2 || dropped != 3 {
		t.Errorf("%d entries gave %d handshakes, %d bytes and %d dropped", len(m.entries), n, received, dropped)
	}
}

func TestMessagePastTheLimitKeepsItsFailures(t *testing.T) {
	failure := fault(inspect.BadRecordMAC, inspect.Confirmed, inspect.Evidence{})
	findings := make([]inspect.Finding, entryLimit+1)
	for i := range entryLimit {
		findings[i] = healed(failure, inspect.RemedyRange)
		findings[i].Port = 1 + i
	}
	findings[entryLimit] = failure
	body, whole := NewMessage(runWith(1), with(new(Tally), findings)).encode(time.Now())
	m, err := decode(body)
	if whole || err != nil || len(m.entries) != entryLimit || m.entries[0].Finding.Severity != inspect.Error {
		t.Errorf("whole %t, %d entries, %v", whole, len(m.entries), err)
	}
}

func sample(t testing.TB) []byte {
	body, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestVersion1IsTakenAndNotTrusted(t *testing.T) {
	d := newDaemon()
	if status := d.post(sample(t)); status != http.StatusNoContent || len(d.runs) != 1 {
		t.Fatalf("status %d", status)
	}
	run, findings := d.runs[0], all[inspect.Finding](d.records)
	if run.Machine != "agent ?[31m7" || run.Build.URL != "" || len(run.Labels) != 1 || run.Source != "192.0.2.1" || run.Faults != nil {
		t.Errorf("%+v", run)
	}
	if len(findings) != 1 || len(d.records) != 6 {
		t.Fatalf("%+v", d.records)
	}
	f := findings[0]
	if age := time.Since(f.Time); f.Evidence.Address != "" || strings.Contains(f.Summary+f.Advice+f.Command, "evil") || f.Summary == "" || age < time.Minute || age > time.Hour {
		t.Errorf("%+v", f)
	}
}

func TestRefusals(t *testing.T) {
	head := `{"version":1,"run":{"id":"AAAAAAAAAAAAAAAA"}}` + "\n"
	for name, c := range map[string]struct {
		body   string
		header []string
		want   int
	}{
		"not JSON":         {body: "hello", want: 400},
		"a newer version":  {body: `{"version":2}`, want: 400},
		"no id":            {body: `{"version":1}`, want: 400},
		"cut short":        {body: head + `{"count":1,"finding":{`, want: 400},
		"a negative count": {body: head + `{"count":-1}`, want: 400},
		"too many records": {body: head + `{"count":1}{"count":9223372036854775807}`, want: 413},
		"too many entries": {body: head + strings.Repeat(`{"count":1}`, entryLimit+1), want: 413},
		"too many bytes":   {body: head + strings.Repeat(" ", bodyLimit), want: 413},
		"a form":           {body: head, header: []string{"Content-Type", "text/plain"}, want: 415},
		"a web page":       {body: head, header: []string{"Origin", "https://page.test"}, want: 403},
	} {
		d := newDaemon()
		if status := d.post([]byte(c.body), c.header...); status != c.want || len(d.runs) > 0 {
			t.Errorf("%s: status %d, and %d runs", name, status, len(d.runs))
		}
		if d.post([]byte(head)); len(d.runs) != 1 {
			t.Errorf("%s: the run cannot be sent again", name)
		}
	}
}

func TestRateIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon()
		for range senderBurst {
			d.hand(t, NewMessage(runWith(0), new(Tally)))
		}
		if status := d.post(sample(t)); status != http.StatusTooManyRequests {
			t.Errorf("status %d", status)
		}
		time.Sleep(time.Second)
		d.hand(t, NewMessage(runWith(0), new(Tally)))
	})
}

func TestStalledSendersStayWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 64 << 20
		memory := budget.ForLimit(limit)
		d := newDaemonWithin(memory)
		body, feed := io.Pipe()
		var senders sync.WaitGroup
		var waiting atomic.Int64
		stall := func(count int) {
			for range count {
				req := httptest.NewRequest(http.MethodPost, path, body)
				req.Header.Set("Content-Type", contentType)
				req.ContentLength = bodyLimit
				waiting.Add(1)
				senders.Go(func() {
					defer waiting.Add(-1)
					d.ServeHTTP(httptest.NewRecorder(), req)
				})
			}
			synctest.Wait()
		}
		stall(100)
		d.hand(t, NewMessage(runWith(0), new(Tally))) // A small one gets past them.
		stall(300)
		if memory.Used() != limit/16 || waiting.Load() == 400 || memory.Admit() {
			t.Errorf("%d senders hold %d bytes", waiting.Load(), memory.Used())
		}
		feed.Close()
		if senders.Wait(); memory.Used() != 0 || !memory.Admit() {
			t.Errorf("%d bytes, or a connection's place, were not given back", memory.Used())
		}
	})
}

func listen(t *testing.T, handler http.Handler) *url.URL {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("ci", "SECRET")}
}

func senderTo(to *url.URL, parents ...*url.URL) *Sender {
	s := &Sender{To: to, Resolver: dnscheck.NewResolver(dnscheck.Config{})}
	for _, parent := range parents {
		s.NoteCollector(parent)
	}
	return s
}

func TestOneCollectorGetsTheRecords(t *testing.T) {
	named, parent := newDaemon(), newDaemon()
	if err := senderTo(listen(t, named), listen(t, parent)).Send(NewMessage(runWith(0), new(Tally))); err != nil || len(named.runs) != 1 || len(parent.runs) != 0 {
		t.Errorf("%d and %d runs, %v", len(named.runs), len(parent.runs), err)
	}
	err := senderTo(listen(t, http.NotFoundHandler()), listen(t, parent)).Send(NewMessage(runWith(0), new(Tally)))
	if err == nil || !strings.Contains(err.Error(), "404") || strings.Contains(err.Error(), "SECRET") || len(parent.runs) != 1 {
		t.Errorf("after a refusal the parent has %d runs, %v", len(parent.runs), err)
	}
}

func TestLostAnswerIsTriedAgainAndCountsOnce(t *testing.T) {
	d := newDaemon()
	var first sync.Once
	to := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.ServeHTTP(w, r)
		first.Do(func() { panic(http.ErrAbortHandler) })
	}))
	if err := senderTo(to).Send(NewMessage(runWith(0), new(Tally))); err != nil || len(d.runs) != 1 {
		t.Errorf("%d runs, %v", len(d.runs), err)
	}
}

func TestSilentCollectorIsGivenUpOn(t *testing.T) {
	gaveUp := make(chan struct{})
	defer close(gaveUp)
	to := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-gaveUp }))
	if err := senderTo(to).Send(NewMessage(runWith(0), new(Tally))); err == nil || !strings.Contains(err.Error(), "no answer within 1.5s") {
		t.Error(err)
	}
}

// Whatever is sent, what is counted is bounded and clean.
func FuzzReceive(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, body []byte) {
		d := newDaemon()
		d.post(body)
		if len(d.records) > recordLimit {
			t.Errorf("%d records", len(d.records))
		}
		for _, found := range all[inspect.Finding](d.records) {
			if text := found.Summary + " " + found.Advice; !isTarget(found.Target) || sanitize.Line(text, len(text)) != strings.TrimSpace(text) || found.Time.After(time.Now()) {
				t.Errorf("%+v", found)
			}
		}
	})
}

func with(t *Tally, findings []inspect.Finding) *Tally {
	for _, f := range findings {
		t.Observe(f)
	}
	return t
}
