package serve

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
)

// This file is the read-only listener: metrics, probes, the JSON report and a live page.

// Admin says what an [AdminHandler] serves.
type Admin struct {
	// Metrics serves /metrics.
	Metrics http.Handler
	// Report returns the report of all that this process has seen.
	Report func() report.Report
	// History returns the report of the past span. After an error, the page shows Report.
	History func(span time.Duration) (report.Report, error)
	// Proxy is the proxy's URL, for the steps on an empty page.
	Proxy string
	// Ready reports whether the proxy takes new clients.
	Ready func() bool
	// Hosts are the names that it answers to, beside localhost and IP literals.
	Hosts []string
	// PageFrom are the networks that may read the page and the report, which name repositories and builds. None means all.
	PageFrom []netip.Prefix
}

// AdminHandler returns the admin listener's handler.
func AdminHandler(config Admin) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", config.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", config.ready)
	mux.HandleFunc("GET /api/v1/report", config.private(config.serveJSON))
	mux.HandleFunc("GET /{$}", config.private(config.servePage))
	return guard(mux, config.names(), render.Page{Script: liveScript}.Policy()+"; frame-ancestors 'none'")
}

// private keeps a handler to the clients in PageFrom.
func (c Admin) private(next http.HandlerFunc) http.HandlerFunc {
	if len(c.PageFrom) == 0 {
		return next
	}
	return func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr) // No network contains the zero address.
		client := peer.Addr().Unmap().WithZone("")
		if !slices.ContainsFunc(c.PageFrom, func(network netip.Prefix) bool { return network.Contains(client) }) {
			http.Error(w, "Your address gets only /metrics, /healthz and /readyz. To see the rest, add it to --page-from.", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

func (c Admin) ready(w http.ResponseWriter, _ *http.Request) {
	if !c.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (c Admin) names() []string {
	names := []string{"localhost"}
	for _, typed := range c.Hosts {
		if name, _, err := hostname.Parse(typed); err == nil {
			names = append(names, name)
		}
	}
	return names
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
		return true // It is an HTTP/1.0 health check, since a browser always names the host.
	}
	host, _, err := hostname.Split(authority)
	if err != nil {
		return false
	}
	_, err = netip.ParseAddr(host)
	return err == nil || slices.Contains(names, host)
}
