package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves the metrics, with those of the Go runtime and the process.
// A program that has a registry of its own registers m there instead.
func (m *Metrics) Handler() http.Handler {
	registry := m.registry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Scrapes that overlap share one gathering, which is what takes the memory.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{CoalesceGather: true})
}

// registry returns a new registry that holds m alone.
func (m *Metrics) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	return registry
}
