package metrics

import (
	"compress/gzip"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// Handler serves the metrics, with those of the Go runtime and the process.
// A program that has a registry of its own registers m there instead.
func (m *Metrics) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.parts...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gather := func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		families = append(families, m.hosts.gather()...)
		slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
		return families, err
	}
	// Scrapes that overlap share one gathering, which is what takes the memory.
	return compressFast(promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{CoalesceGather: true}))
}

// compressFast answers a request for gzip at the fastest level. At the default one,
// which promhttp has no option to change, compressing is a third of a scrape.
func compressFast(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") != "gzip" { // Prometheus asks so. Any other wish is left to promhttp.
			next.ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context())
		r.Header.Del("Accept-Encoding")
		body, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // It fails only for an unknown level.
		defer body.Close()
		w.Header().Set("Content-Encoding", "gzip")
		next.ServeHTTP(gzipped{w, body}, r)
	}
}

// gzipped is an [http.ResponseWriter] that compresses the body.
type gzipped struct {
	reply http.ResponseWriter
	body  *gzip.Writer
}

func (g gzipped) Header() http.Header            { return g.reply.Header() }
func (g gzipped) Write(text []byte) (int, error) { return g.body.Write(text) }

// WriteHeader names the encoding again, since promhttp removes it before it writes an error.
func (g gzipped) WriteHeader(status int) {
	g.Header().Set("Content-Encoding", "gzip")
	g.reply.WriteHeader(status)
}

// registry returns a new registry that holds m alone.
func (m *Metrics) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	return registry
}
