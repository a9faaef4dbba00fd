package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tlsmedic/tlsmedic/inspect"
)

var (
	handshakesDesc  = hostDesc("handshakes_total", "Client connections, by how their TLS handshake ended.", "result")
	findingsDesc    = hostDesc("findings_total", "Faults that were diagnosed, whatever they did to the client.", "kind")
	retriesDesc     = hostDesc("retries_total", "Faults that called for healing, by how it ended.", "outcome", "reason")
	droppedDesc     = hostDesc("dropped_downloads_total", "Downloads that the client left half-way.")
	lastFindingDesc = hostDesc("last_finding_timestamp_seconds", "When a kind of fault was last found on a host.", "kind")
	lastFaultDesc   = hostDesc("last_fault_timestamp_seconds", "When a kind of fault on a host last had this impact on a client.", "impact", "kind")
	expiryDesc      = hostDesc("certificate_expiry_timestamp_seconds", "When the certificate that a host last served, in the past day, expires.")
)

// healable lists the kinds that are worth three zeros of retries_total on every host.
var healable = []inspect.Kind{
	inspect.WrongCertificate, inspect.ExpiredCertificate, inspect.DNSFailure, inspect.HandshakeFailed,
	inspect.LargeHelloDropped, inspect.BadRecordMAC, inspect.ConnectionLost,
}

func hostDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append([]string{"host"}, labels...), nil)
}

// Describe implements [prometheus.Collector].
func (t *hostTable) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{handshakesDesc, findingsDesc, retriesDesc, droppedDesc, lastFindingDesc, lastFaultDesc, expiryDesc} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (t *hostTable) Collect(out chan<- prometheus.Metric) {
	now, kinds := time.Now(), inspect.Kinds()
	for _, h := range t.snapshot() {
		h.collectCounters(out, kinds)
		h.collectTimes(out, now)
	}
}

// collectCounters includes the zeros, since increase() misses a series that is born at 1.
func (h *host) collectCounters(out chan<- prometheus.Metric, kinds []inspect.Kind) {
	counter := func(desc *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	counter(droppedDesc, h.dropped, h.name)
	for i, result := range results {
		counter(handshakesDesc, h.handshakes[i], h.name, string(result))
	}
	for _, kind := range kinds {
		counts := h.kinds[kind]
		counter(findingsDesc, counts.findings, h.name, string(kind))
		if slices.Contains(healable, kind) || slices.Max(counts.retries[:]) > 0 {
			for i, outcome := range outcomes {
				counter(retriesDesc, counts.retries[i], h.name, string(outcome), string(kind))
			}
		}
	}
}

// collectTimes leaves out the zeros, which would read as 1970.
func (h *host) collectTimes(out chan<- prometheus.Metric, now time.Time) {
	timestamp := func(desc *prometheus.Desc, unixMilli int64, labels ...string) {
		if unixMilli != 0 {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, seconds(unixMilli), labels...)
		}
	}
	for kind, counts := range h.kinds {
		timestamp(lastFindingDesc, slices.Max(counts.last[:]), h.name, string(kind))
		for i := range impacts {
			timestamp(lastFaultDesc, counts.last[i], h.name, string(impacts[i]), string(kind))
		}
	}
	if !idle(h.expirySeen, now) {
		timestamp(expiryDesc, h.expiry*1000, h.name)
	}
}

func seconds(unixMilli int64) float64 { return float64(unixMilli) / 1000 }
