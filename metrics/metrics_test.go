package metrics

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func handshake(host string, result inspect.Result, at time.Time) inspect.Handshake {
	return inspect.Handshake{Time: at, Target: inspect.Target{Host: host, Port: 443}, Result: result, Duration: 250 * time.Millisecond}
}

func finding(host string, kind inspect.Kind, severity inspect.Severity, outcome inspect.Outcome, at time.Time) inspect.Finding {
	return inspect.Finding{Time: at, Target: inspect.Target{Host: host, Port: 443}, Kind: kind, Severity: severity, Outcome: outcome}
}

// A page maps each series, less its prefix, to its value.
type page map[string]float64

// parse reads text with Prometheus's own parser.
func parse(t *testing.T, text string) page {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	series := page{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range samples {
			name := strings.TrimPrefix(sample.Metric.String(), prefix)
			if _, twice := series[name]; twice {
				t.Errorf("%s is there twice", name)
			}
			series[name] = float64(sample.Value)
		}
	}
	return series
}

func scrapeText(m *Metrics) string {
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func scrape(t *testing.T, m *Metrics) page {
	t.Helper()
	return parse(t, scrapeText(m))
}

func (p page) want(t *testing.T, want page) {
	t.Helper()
	for name, value := range want {
		if got, ok := p[name]; !ok || got != value {
			t.Errorf("%s = %v (present: %v), want %v", name, got, ok, value)
		}
	}
}

func (p page) wantNone(t *testing.T, parts ...string) {
	t.Helper()
	for name := range p {
		for _, part := range parts {
			if strings.Contains(name, part) {
				t.Errorf("%s should not be there", name)
			}
		}
	}
}

// busy has seen every type of record.
func busy() *Metrics {
	m := New(Options{Version: "1.2.3", Connections: func() int { return 7 }})
	at := time.Unix(1800000000, 500e6)
	ok := handshake("a.test", inspect.ResultOK, time.Now())
	ok.Expiry = time.Unix(1900000000, 0)
	wrong := handshake("a.test", inspect.ResultWrongCertificate, time.Now())
	wrong.Expiry = time.Unix(1700000000, 0)
	for _, record := range []inspect.Record{
		ok, ok, wrong,
		finding("a.test", inspect.BadRecordMAC, inspect.Warning, inspect.Healed, at),
		finding("a.test", inspect.BadRecordMAC, inspect.Error, inspect.Unsafe, at.Add(time.Minute)),
		finding("a.test", inspect.UntrustedCertificate, inspect.Info, "", at),
		finding("a.test", inspect.DNSStrayRecord, inspect.Warning, "", at),
		finding("a.test", inspect.PrivateLink, inspect.Error, inspect.Failed, at),
		inspect.Transfer{Sent: 10, Received: 2000},
		inspect.Timing{Step: inspect.StepDNS, Duration: time.Second},
		inspect.Timing{Step: inspect.StepProbe, Duration: 2 * time.Second},
		inspect.Notice{Reason: "forbidden"},
		inspect.Notice{Reason: "unheard of"},
		inspect.Credential{Scheme: "bearer", Fingerprint: "CANARY"},
	} {
		m.Observe(record)
	}
	return m
}

func TestRecordsAreCounted(t *testing.T) {
	got := scrape(t, busy())
	got.want(t, page{
		`handshakes_total{host="a.test", result="ok"}`:                                        2,
		`handshakes_total{host="a.test", result="wrong_certificate"}`:                         1,
		`handshake_duration_seconds_sum`:                                                      0.5,
		`certificate_expiry_timestamp_seconds{host="a.test"}`:                                 1900000000,
		`findings_total{host="a.test", kind="bad_record_mac"}`:                                2,
		`retries_total{host="a.test", outcome="healed", reason="bad_record_mac"}`:             1,
		`retries_total{host="a.test", outcome="unsafe", reason="bad_record_mac"}`:             1,
		`retries_total{host="a.test", outcome="failed", reason="private_link"}`:               1,
		`last_finding_timestamp_seconds{host="a.test", kind="bad_record_mac"}`:                1800000060.5,
		`last_fault_timestamp_seconds{host="a.test", impact="healed", kind="bad_record_mac"}`: 1800000000.5,
		`last_fault_timestamp_seconds{host="a.test", impact="failed", kind="bad_record_mac"}`: 1800000060.5,
		`faults_total{impact="healed", kind="bad_record_mac"}`:                                1,
		`faults_total{impact="failed", kind="bad_record_mac"}`:                                1,
		`faults_total{impact="harmless", kind="untrusted_certificate"}`:                       1,
		`faults_total{impact="suspect", kind="dns_stray_record"}`:                             1,
		`bytes_total{direction="upload"}`:                                                     10,
		`bytes_total{direction="download"}`:                                                   2000,
		`dns_duration_seconds_sum`:                                                            1,
		`probe_duration_seconds_sum`:                                                          2,
		`notices_total{reason="forbidden"}`:                                                   1,
		`notices_total{reason="other"}`:                                                       1,
		`open_connections`:                                                                    7,
		`build_info{goversion="` + runtime.Version() + `", version="1.2.3"}`:                  1,
	})
	got.wantNone(t, "CANARY")
	if got["go_goroutines"] == 0 {
		t.Error("the Go runtime's series are missing")
	}
}

func TestZerosComeWithAHost(t *testing.T) {
	m := New(Options{})
	scrape(t, m).want(t, page{`faults_total{impact="failed", kind="dns_failure"}`: 0, `notices_total{reason="panic"}`: 0})
	m.Observe(handshake("a.test", inspect.ResultOK, time.Now()))
	zeros := page{
		`handshakes_total{host="a.test", result="timeout"}`:                       0,
		`retries_total{host="a.test", outcome="healed", reason="bad_record_mac"}`: 0,
	}
	for _, kind := range inspect.Kinds() {
		zeros[fmt.Sprintf(`findings_total{host="a.test", kind=%q}`, kind)] = 0
	}
	got := scrape(t, m)
	got.want(t, zeros)
	got.wantNone(t, "timestamp_seconds", "open_connections")
}

func TestEachDamagedPacketIsAHealedFault(t *testing.T) {
	m, batch := New(Options{}), finding("gateway.test", inspect.DamagedPackets, inspect.Warning, inspect.Healed, time.Now())
	batch.Evidence.Packets = 41
	m.Observe(batch)
	scrape(t, m).want(t, page{`link_damaged_packets_total`: 41, `faults_total{impact="healed", kind="damaged_packets"}`: 41})
}

func TestAProgramCanRegisterIt(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, proxy := range []string{"a", "b"} {
		prometheus.WrapRegistererWith(prometheus.Labels{"proxy": proxy}, registry).MustRegister(busy())
	}
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	parse(t, reply.Body.String()).want(t, page{`handshakes_total{host="a.test", proxy="b", result="ok"}`: 2, `open_connections{proxy="a"}`: 7})
}

func TestScrapesRunBesideTraffic(t *testing.T) {
	m := New(Options{MaxHosts: 3})
	m.Observe(handshake("a.test", inspect.ResultTimeout, time.Now())) // which keeps its label
	var traffic sync.WaitGroup
	for range 4 {
		traffic.Go(func() {
			for i := range 500 {
				m.Observe(handshake("a.test", inspect.ResultOK, time.Now()))
				m.Observe(finding(fmt.Sprint("h", i), inspect.Kinds()[i%5], inspect.Error, inspect.Failed, time.Now()))
			}
		})
	}
	for range 5 {
		scrape(t, m)
	}
	traffic.Wait()
	scrape(t, m).want(t, page{`handshakes_total{host="a.test", result="ok"}`: 2000})
}

func TestPagePassesLint(t *testing.T) {
	problems, err := promlint.New(strings.NewReader(scrapeText(busy()))).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("%v, %v", problems, err)
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(scrapeText(busy())) {
		if rest, ok := strings.CutPrefix(line, "# TYPE "+prefix); ok {
			if name := strings.Fields(rest)[0]; !strings.Contains(string(manual), "`"+prefix+name+"`") {
				t.Errorf("docs/metrics.md does not list %s", name)
			}
		}
	}
}

func TestHandlerCompresses(t *testing.T) {
	server := httptest.NewServer(busy().Handler())
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || !resp.Uncompressed {
		t.Fatalf("error %v, compressed %v", err, resp.Uncompressed)
	}
	parse(t, string(text)).want(t, page{`handshakes_total{host="a.test", result="ok"}`: 2})
}

func TestObserveDoesNotAllocate(t *testing.T) {
	m := busy()
	for _, record := range []inspect.Record{
		handshake("a.test", inspect.ResultOK, time.Now()),
		finding("a.test", inspect.BadRecordMAC, inspect.Warning, inspect.Healed, time.Now()),
		inspect.Transfer{Sent: 1}, inspect.Timing{Step: inspect.StepDNS}, inspect.Notice{Reason: "panic"},
	} {
		if n := testing.AllocsPerRun(100, func() { m.Observe(record) }); n > 0 {
			t.Errorf("%T: %v allocations", record, n)
		}
	}
}

func withHosts(n int) *Metrics {
	m := New(Options{MaxHosts: n})
	for i := range n {
		m.Observe(handshake(fmt.Sprintf("account%d.blob.core.windows.net", i), inspect.ResultOK, time.Now()))
	}
	return m
}

func BenchmarkObserve(b *testing.B) {
	m := withHosts(DefaultMaxHosts)
	var record inspect.Record = handshake("account7.blob.core.windows.net", inspect.ResultOK, time.Now())
	b.ReportAllocs()
	for b.Loop() {
		m.Observe(record)
	}
}

// BenchmarkScrape asks for gzip, as Prometheus does.
func BenchmarkScrape(b *testing.B) {
	handler := withHosts(DefaultMaxHosts).Handler()
	req := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	req.Header.Set("Accept-Encoding", "gzip")
	b.ReportAllocs()
	for b.Loop() {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, req)
		if reply.Code != http.StatusOK {
			b.Fatal(reply.Body)
		}
	}
}
