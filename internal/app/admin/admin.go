// Package admin is the read-only listener: metrics, probes, the JSON report and a live page.
package admin

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
)

//go:embed live.js
var liveScript string

// Config says what a [Handler] serves.
type Config struct {
	// Metrics serves /metrics. Nil means that there are none.
	Metrics http.Handler
	// Report returns the report as it stands.
	Report func() report.Report
	// Ready reports whether the proxy takes new clients. Nil means always.
	Ready func() bool
	// Hosts are the names that it answers to, beside localhost and IP literals.
	Hosts []string
}

// Handler returns the admin listener's handler.
func Handler(config Config) http.Handler {
	page := render.Page{Script: liveScript}
	mux := http.NewServeMux()
	if config.Metrics != nil {
		mux.Handle("GET /metrics", config.Metrics)
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", config.ready)
	mux.Handle("GET /api/v1/report", document("application/json", func(w io.Writer) error {
		return render.Write(w, config.Report(), render.JSON, false)
	}))
	mux.Handle("GET /{$}", document("text/html; charset=utf-8", func(w io.Writer) error {
		return page.Write(w, config.Report())
	}))
	return guard(mux, config.names(), page.Policy()+"; frame-ancestors 'none'")
}

func (c Config) ready(w http.ResponseWriter, _ *http.Request) {
	if c.Ready != nil && !c.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (c Config) names() []string {
	names := []string{"localhost"}
	for _, typed := range c.Hosts {
		if name, _, err := hostname.Parse(typed); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// document serves what render writes, with an ETag that spares a page the work of an unchanged one.
func document(contentType string, render func(io.Writer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if err := render(&body); err != nil {
			http.Error(w, "cannot write the report", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(body.Bytes())))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes()))
	}
}

// guard refuses names that are not ours. Otherwise any web page could point
// its own name at this address, and read the report as its own (DNS rebinding).
func guard(next http.Handler, names []string, policy string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		case r.Method == http.MethodConnect || r.URL.IsAbs():
			http.Error(w, "This is tlsmedic's admin listener. Point HTTPS_PROXY at the --listen address.", http.StatusBadRequest)
		case !ours(r.Host, names):
			http.Error(w, "This listener answers to localhost and IP addresses. To use another name, give it to --admin-host.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func ours(authority string, names []string) bool {
	if authority == "" {
		return true // an HTTP/1.0 health check, which no browser can send
	}
	host, _, err := hostname.Split(authority)
	if err != nil {
		return false
	}
	_, err = netip.ParseAddr(host)
	return err == nil || slices.Contains(names, host)
}
