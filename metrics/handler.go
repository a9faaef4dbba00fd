package metrics

import (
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
	return promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{CoalesceGather: true})
}

// registry returns a new registry that holds m alone.
func (m *Metrics) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	return registry
}
