package serve

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*testing.T
	*httptest.Server
	collector *report.Collector
	draining  atomic.Bool
	history   func(time.Duration) (report.Report, error)
}

func start(t *testing.T) *fixture {
	f := &fixture{T: t, collector: report.NewCollector(report.CollectorOptions{})}
	f.history = func(time.Duration) (report.Report, error) { return report.Report{}, os.ErrPermission }
	f.Server = httptest.NewServer(AdminHandler(Admin{
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "tlsmedic_build_info 1") }),
		Report:  f.collector.Report,
		History: func(span time.Duration) (report.Report, error) { return f.history(span) },
		Proxy:   "http://127.0.0.1:7777",
		Ready:   func() bool { return !f.draining.Load() },
		Hosts:   []string{" http://Medic.Corp.Test:9899/ "},
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) see(host string) {
	f.collector.Observe(inspect.Handshake{Target: inspect.Target{Host: host, Port: 443}, Result: inspect.ResultOK})
}

// do takes headers as pairs of name and value.
func (f *fixture) do(method, path string, headers ...string) (*http.Response, string) {
	f.Helper()
	req, _ := http.NewRequest(method, f.URL+path, nil)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := f.Client().Do(req)
	if err != nil {
		f.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp, string(body)
}

func TestEndpointsAreReadOnly(t *testing.T) {
	f := start(t)
	f.see("files.test")
	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ready", "/metrics": "tlsmedic_build_info", "/api/v1/report": `"host": "files.test"`, "/": `id="host-files.test:443"`,
	} {
		if resp, body := f.do(http.MethodGet, path); resp.StatusCode != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("GET %s: %s, %.200s", path, resp.Status, body)
		}
		for method, status := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			if resp, _ := f.do(method, path); resp.StatusCode != status {
				t.Errorf("%s %s: %s", method, path, resp.Status)
			}
		}
	}
	if resp, _ := f.do(http.MethodGet, "/debug/pprof/"); resp.StatusCode != http.StatusNotFound {
		t.Errorf("an unknown path: %s", resp.Status)
	}
}

func TestDrainingIsAliveAndNotReady(t *testing.T) {
	f := start(t)
	f.draining.Store(true)
	for path, want := range map[string]int{"/readyz": 503, "/healthz": 200} {
		if resp, _ := f.do(http.MethodGet, path); resp.StatusCode != want {
			t.Errorf("%s: %s", path, resp.Status)
		}
	}
}

func TestHostCheck(t *testing.T) {
	f := start(t)
	for host, allowed := range map[string]bool{
		"127.0.0.1": true, "10.2.3.4:9899": true, "[::1]:9899": true, "[::1]": true, "LOCALHOST.:80": true, "medic.corp.test": true,
		"stranger.test": false, "localhost.stranger.test": false, "127.0.0.1.stranger.test:9899": false, "a.medic.corp.test": false, "localhost:x": false,
	} {
		resp, body := f.do(http.MethodGet, "/api/v1/report", "Host", host)
		if allowed != (resp.StatusCode == http.StatusOK) || allowed == strings.Contains(body, "--admin-host") {
			t.Errorf("%s: %s, %s", host, resp.Status, body)
		}
	}
}

func TestBareRequests(t *testing.T) {
	f := start(t)
	for request, want := range map[string]string{
		"GET /healthz HTTP/1.0":                  "200 OK",
		"CONNECT files.test:443 HTTP/1.0":        "--listen",
		"GET http://files.test/healthz HTTP/1.0": "--listen",
	} {
		conn, err := net.Dial("tcp", f.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request+"\r\n\r\n")
		if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), want) {
			t.Errorf("%s: %s", request, reply)
		}
		conn.Close()
	}
}

func TestPolicyAllowsOnlyThePagesOwnCode(t *testing.T) {
	resp, page := start(t).do(http.MethodGet, "/")
	policy := resp.Header.Get("Content-Security-Policy")
	for _, tag := range []string{"style", "script"} {
		sum := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<` + tag + `>(.*)</` + tag + `>`).FindStringSubmatch(page)[1]))
		if !strings.Contains(policy, tag+"-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"';") {
			t.Errorf("the page's %s is not allowed by %s", tag, policy)
		}
	}
	if !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("policy: %s", policy)
	}
}

func TestUnchangedPageIsNotSentAgain(t *testing.T) {
	f := start(t)
	first, _ := f.do(http.MethodGet, "/")
	if resp, _ := f.do(http.MethodGet, "/", "If-None-Match", first.Header.Get("ETag")); resp.StatusCode != http.StatusNotModified {
		t.Errorf("with no news: %s", resp.Status)
	}
	f.see("files.test")
	if resp, _ := f.do(http.MethodGet, "/", "If-None-Match", first.Header.Get("ETag")); resp.StatusCode != http.StatusOK {
		t.Errorf("with news: %s", resp.Status)
	}
}

func TestPageShowsTheHistoryAndJSONKeepsItsDefault(t *testing.T) {
	f := start(t)
	f.see("live.test")
	f.history = func(span time.Duration) (report.Report, error) {
		return reporttest.Collect(reporttest.Good(fmt.Sprint("past", span.Hours(), ".test"), "", 0)), nil
	}
	for path, want := range map[string]string{
		"/": "past24.test", "/?since=7d": "past168.test", "/?since=start": "live.test", "/?since=ever": "Give since=1h",
		"/api/v1/report": "live.test", "/api/v1/report?since=1h": "past1.test",
	} {
		if _, body := f.do(http.MethodGet, path); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", path, want)
		}
	}
}

func TestPageDoesWithoutAHistory(t *testing.T) {
	f := start(t)
	_, page := f.do(http.MethodGet, "/")
	reporttest.WantAll(t, page, "http://127.0.0.1:7777")
	f.see("live.test")
	_, page = f.do(http.MethodGet, "/")
	reporttest.WantAll(t, page, "live.test", "The history is not being kept")
}
