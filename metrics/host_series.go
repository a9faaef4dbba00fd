package metrics

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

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

// A hostFamily describes the series of one name. Its labels are in alphabetical order, of which "host" is the first.
type hostFamily struct {
	name, help string
	labels     []string
	desc       *prometheus.Desc
}

func hostDesc(name, help string, labels ...string) *hostFamily {
	labels = append([]string{"host"}, labels...)
	return &hostFamily{prefix + name, help, labels, prometheus.NewDesc(prefix+name, help, labels, nil)}
}

func (f *hostFamily) isCounter() bool { return strings.HasSuffix(f.name, "_total") }

// A series is one number of a host, with the values of its further labels.
type series struct {
	family *hostFamily
	value  float64
	labels [2]string
}

// Describe implements [prometheus.Collector].
func (t *hostTable) Describe(out chan<- *prometheus.Desc) {
	for _, f := range []*hostFamily{handshakesDesc, findingsDesc, retriesDesc, droppedDesc, lastFindingDesc, lastFaultDesc, expiryDesc} {
		out <- f.desc
	}
}

// Collect implements [prometheus.Collector].
func (t *hostTable) Collect(out chan<- prometheus.Metric) {
	t.eachSeries(func(host string, s series) {
		kind := prometheus.GaugeValue
		if s.family.isCounter() {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(s.family.desc, kind, s.value, []string{host, s.labels[0], s.labels[1]}[:len(s.family.labels)]...)
	})
}

// gather returns what a registry would make of Collect. It spares the checking and sorting of 50,000 series, which is most of a scrape.
func (t *hostTable) gather() []*dto.MetricFamily {
	families, pairs := map[*hostFamily]*dto.MetricFamily{}, map[[2]string]*dto.LabelPair{}
	zero := &dto.Counter{Value: new(0.0)} // Nearly all counters are zero, so they share it.
	t.eachSeries(func(host string, s series) {
		family := families[s.family]
		if family == nil {
			family = &dto.MetricFamily{Name: &s.family.name, Help: &s.family.help, Type: dto.MetricType_GAUGE.Enum()}
			if s.family.isCounter() {
				family.Type = dto.MetricType_COUNTER.Enum()
			}
			families[s.family] = family
		}
		metric := &dto.Metric{Label: make([]*dto.LabelPair, len(s.family.labels))}
		for i, value := range []string{host, s.labels[0], s.labels[1]}[:len(metric.Label)] {
			key := [2]string{s.family.labels[i], value}
			if metric.Label[i] = pairs[key]; metric.Label[i] == nil {
				metric.Label[i] = &dto.LabelPair{Name: new(key[0]), Value: new(value)}
				pairs[key] = metric.Label[i]
			}
		}
		switch {
		case !s.family.isCounter():
			metric.Gauge = &dto.Gauge{Value: new(s.value)}
		case s.value == 0:
			metric.Counter = zero
		default:
			metric.Counter = &dto.Counter{Value: new(s.value)}
		}
		family.Metric = append(family.Metric, metric)
	})
	return slices.Collect(maps.Values(families))
}

func (t *hostTable) eachSeries(visit func(host string, s series)) {
	now, kinds, hosts := time.Now(), inspect.Kinds(), t.snapshot()
	slices.SortFunc(hosts, func(a, b host) int { return strings.Compare(a.name, b.name) })
	for _, h := range hosts {
		out := func(s series) { visit(h.name, s) }
		h.collectCounters(out, kinds)
		h.collectTimes(out, now)
	}
}

// collectCounters includes the zeros, since increase() misses a series that is born at 1.
func (h *host) collectCounters(out func(series), kinds []inspect.Kind) {
	out(series{family: droppedDesc, value: float64(h.dropped)})
	for i, result := range results {
		out(series{handshakesDesc, float64(h.handshakes[i]), [2]string{string(result)}})
	}
	for _, kind := range kinds {
		counts := h.kinds[kind]
		out(series{findingsDesc, float64(counts.findings), [2]string{string(kind)}})
		if slices.Contains(healable, kind) || slices.Max(counts.retries[:]) > 0 {
			for i, outcome := range outcomes {
				out(series{retriesDesc, float64(counts.retries[i]), [2]string{string(outcome), string(kind)}})
			}
		}
	}
}

// collectTimes leaves out the zeros, which would read as 1970.
func (h *host) collectTimes(out func(series), now time.Time) {
	timestamp := func(family *hostFamily, unixMilli int64, labels [2]string) {
		if unixMilli != 0 {
			out(series{family, seconds(unixMilli), labels})
		}
	}
	for kind, counts := range h.kinds {
		timestamp(lastFindingDesc, slices.Max(counts.last[:]), [2]string{string(kind)})
		for i := range impacts {
			timestamp(lastFaultDesc, counts.last[i], [2]string{string(impacts[i]), string(kind)})
		}
	}
	if !idle(h.expirySeen, now) {
		timestamp(expiryDesc, h.expiry*1000, [2]string{})
	}
}

func seconds(unixMilli int64) float64 { return float64(unixMilli) / 1000 }
