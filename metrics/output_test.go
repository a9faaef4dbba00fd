package metrics

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
)

func wantExport(t *testing.T, text []byte) {
	t.Helper()
	got := parse(t, string(text))
	got.want(t, page{`handshakes_total{host="a.test", result="ok"}`: 2, `bytes_total{direction="upload"}`: 10})
	got.wantNone(t, "go_", "process_")
}

func TestScrapeIsCompressedOnce(t *testing.T) {
	for accepted, want := range map[string]string{"gzip": "gzip", "deflate, gzip": "gzip", "gzip;q=0": "", "": ""} {
		req, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		req.Header.Set("Accept-Encoding", accepted)
		busy().Handler().ServeHTTP(reply, req)
		if got := reply.Result().Header.Get("Content-Encoding"); got != want {
			t.Fatalf("for %q, the encoding is %q, want %q", accepted, got, want)
		}
		var body io.Reader = reply.Body
		if want == "gzip" {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		text, err := io.ReadAll(body)
		if err != nil {
			t.Fatal(err)
		}
		parse(t, string(text)).want(t, page{`handshakes_total{host="a.test", result="ok"}`: 2})
	}
}

func TestWriteFileReplacesInOneStep(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes, and cannot replace an open file")
	}
	path := filepath.Join(t.TempDir(), "tlsmedic.prom")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := busy().WriteFile(path); err != nil {
		t.Fatal(err)
	}
	if old, _ := io.ReadAll(reader); string(old) != "old" {
		t.Errorf("a reader of the old file saw %.40q", old)
	}
	text, _ := os.ReadFile(path)
	wantExport(t, text)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, _ := os.Stat(path); len(entries) != 1 || info.Mode() != filePermissions {
		t.Errorf("files %v, mode %v", entries, info.Mode())
	}
}

func TestWriteFileKeepsALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "real.prom"), filepath.Join(t.TempDir(), "link.prom")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	if _, err := os.Lstat(link); err != nil {
		t.Skip("Wine reports a link that it has not made")
	}
	if err := busy().WriteFile(link); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(target)
	wantExport(t, text)
}

func TestWriteFileNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "m.prom")
	err := busy().WriteFile(path)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".tmp") {
		t.Error(err)
	}
}

func TestGroupURL(t *testing.T) {
	const group = "/metrics/job/tlsmedic/instance/agent-7"
	for typed, want := range map[string]string{
		"http://gw:9091": "http://gw:9091" + group,
		"gw:9091/\r\n":   "http://gw:9091" + group,
		"https://u:p%40@gw/push/metrics/?token=1": "https://u:p%40@gw/push" + group + "?token=1",
		"http://gw/metrics/job/deploy/env/prod":   "http://gw/metrics/job/deploy/env/prod",
		"http://gw/metrics/job@base64/YS9i":       "http://gw/metrics/job@base64/YS9i",
		"":                                        "",
		"ftp://gw":                                "",
		"http://u:CANARY%zz@gw":                   "",
		"http://u:123/CANARY@gw":                  "",
	} {
		got, err := groupURL(typed, "agent-7")
		if err != nil && (want != "" || strings.Contains(err.Error(), "CANARY")) || err == nil && got.String() != want {
			t.Errorf("groupURL(%q) = %v, %v; want %q", typed, got, err, want)
		}
	}
}

// A URL that names a group is left alone, so a second pass changes nothing.
func FuzzGroupURL(f *testing.F) {
	for _, seed := range []string{"gw:9091", "https://u:p@gw/a%2fb/metrics?x#y", "http://[::1]/metrics/job/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		first, err := groupURL(typed, "agent")
		if err != nil {
			return
		}
		if _, labels := splitGroup(first); len(labels) < 2 {
			t.Errorf("%v has the labels %v", first, labels)
		}
		if second, err := groupURL(first.String(), "another"); err != nil || second.Path != first.Path || second.Host != first.Host {
			t.Errorf("%v became %v, %v", first, second, err)
		}
	})
}

func TestPush(t *testing.T) {
	bodies := make(chan []byte, 1)
	gateway := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		_, password, _ := r.BasicAuth()
		if r.Method != http.MethodPut || !strings.HasPrefix(r.URL.Path, "/metrics/job/tlsmedic") || password != "p@ss" {
			t.Errorf("%s %s with the password %q", r.Method, r.URL, password)
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer gateway.Close()
	if err := busy().Push(t.Context(), "http://ci:p%40ss@"+gateway.Listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	wantExport(t, <-bodies)
}

// pushTo pushes twice to a gateway that shows stored, and returns the last push.
func pushTo(t *testing.T, m *Metrics, group string, stored http.HandlerFunc) (method string, pushed page) {
	t.Helper()
	var body []byte
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", stored)
	mux.HandleFunc("/metrics/", func(w http.ResponseWriter, r *http.Request) {
		method = r.Method
		body, _ = io.ReadAll(r.Body)
		w.WriteHeader(http.StatusNoContent)
	})
	gateway := httptest.NewServer(mux)
	for range 2 {
		if err := m.Push(t.Context(), gateway.URL+group); err != nil {
			t.Error(err)
		}
	}
	gateway.Close()
	return method, parse(t, string(body))
}

// asStored returns a page as a Pushgateway would show it, with the labels of a group.
func asStored(t testing.TB, groups ...prometheus.Labels) http.HandlerFunc {
	t.Helper()
	var all prometheus.Gatherers
	for _, labels := range groups {
		registry := prometheus.NewRegistry()
		prometheus.WrapRegistererWith(labels, registry).MustRegister(busy())
		all = append(all, registry)
	}
	return promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP
}

func TestPushGoesOnFromEarlierRuns(t *testing.T) {
	stored := asStored(t,
		prometheus.Labels{"job": "a/b", "instance": ""},
		prometheus.Labels{"job": "a/b", "instance": "another machine"},
		prometheus.Labels{"job": "a/b", "instance": "", "pool": "a narrower group"})
	const group = "/metrics/job@base64/YS9i"
	const failure = `last_fault_timestamp_seconds{host="a.test", impact="failed", kind="bad_record_mac"}`

	_, got := pushTo(t, New(Options{}), group, stored)
	got.want(t, page{failure: 1800000060.5, `faults_total{impact="healed", kind="bad_record_mac"}`: 1})
	got.wantNone(t, "certificate_expiry", `result="timeout"`, "1.2.3", "job=", "pool=")

	_, got = pushTo(t, busy(), group, stored)
	got.want(t, page{
		failure: 1800000060.5,
		`faults_total{impact="healed", kind="bad_record_mac"}`: 2,
		`handshakes_total{host="a.test", result="ok"}`:         4,
		`handshake_duration_seconds_count`:                     4,
		`handshake_duration_seconds_bucket{le="0.25"}`:         4,
		`open_connections`:                                     7,
	})
}

func TestPushErasesNothingThatItCannotRead(t *testing.T) {
	method, got := pushTo(t, busy(), "", http.NotFound)
	got.want(t, page{`handshakes_total{host="a.test", result="ok"}`: 2})
	if method != http.MethodPost {
		t.Errorf("%s replaces the whole group", method)
	}
}

// Whatever a gateway shows, what is pushed can be encoded.
func FuzzReadGroup(f *testing.F) {
	group := prometheus.Labels{"job": "j", "instance": ""}
	shown := httptest.NewRecorder()
	asStored(f, group)(shown, httptest.NewRequest(http.MethodGet, "/", nil))
	f.Add(shown.Body.String())
	f.Add("# TYPE tlsmedic_dns_duration_seconds histogram\ntlsmedic_dns_duration_seconds_sum{instance=\"\",job=\"j\"} 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		own, _ := busy().registry().Gather()
		for _, family := range readGroup(strings.NewReader(text), group).continueWith(own, group) {
			if _, err := expfmt.MetricFamilyToText(io.Discard, family); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestPushFailsWithoutSecrets(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx     context.Context
		handler http.HandlerFunc
		want    string
	}{
		{t.Context(), func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) }, "403 Forbidden"},
		{t.Context(), func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/CANARY", http.StatusFound) }, "302 Found"},
		{t.Context(), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "push metrics"},
		{ended, func(http.ResponseWriter, *http.Request) {}, "canceled"},
	} {
		gateway := httptest.NewServer(c.handler)
		address := gateway.Listener.Addr().String()
		err := busy().Push(c.ctx, "http://CANARY:CANARY@"+address+"/CANARY?CANARY")
		gateway.Close()
		if err == nil || strings.Contains(err.Error(), "CANARY") || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), address) {
			t.Errorf("got %v, want the address and %q", err, c.want)
		}
	}
}
