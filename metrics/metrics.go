// Package metrics turns the proxy's records into Prometheus metrics, and serves
// them, writes them to a file or pushes them. docs/metrics.md lists the series.
package metrics

import (
	"cmp"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// DefaultMaxHosts is far more hosts than a CI agent meets, and few enough series for one scrape.
const DefaultMaxHosts = 1000

// Options says how [Metrics] behave.
type Options struct {
	// MaxHosts caps the values of the host label. Further hosts share
	// host="other". Zero means [DefaultMaxHosts].
	MaxHosts int
	// Version labels tlsmedic_build_info.
	Version string
	// Connections returns the number of open client connections. Nil means no such gauge.
	Connections func() int
}

// Metrics counts what a proxy sees. Its methods are safe for concurrent use.
type Metrics struct {
	// hosts holds the series that have a host label, and registry the rest.
	hosts    *hostTable
	registry *prometheus.Registry

	handshakeTime, dnsTime, probeTime prometheus.Histogram
	uploaded, downloaded              prometheus.Counter
	faults                            map[faultKey]prometheus.Counter
	notices                           map[string]prometheus.Counter
}

type faultKey struct {
	kind   inspect.Kind
	impact impact
}

// New returns metrics on a registry of their own, with every counter at zero.
func New(opts Options) *Metrics {
	registry := prometheus.NewRegistry()
	add := promauto.With(prometheus.WrapRegistererWithPrefix(prefix, registry))
	bytes := add.NewCounterVec(prometheus.CounterOpts{
		Name: "bytes_total", Help: "Bytes that clients uploaded and downloaded, counted when a connection ends.",
	}, []string{"direction"})
	add.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1. The labels say which build this is.",
		ConstLabels: prometheus.Labels{"version": strings.ToValidUTF8(opts.Version, "?"), "goversion": runtime.Version()},
	}).Set(1)
	if opts.Connections != nil {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "open_connections", Help: "Client connections that are open now."},
			func() float64 { return float64(opts.Connections()) })
	}
	return &Metrics{
		hosts:         newHostTable(cmp.Or(opts.MaxHosts, DefaultMaxHosts)),
		registry:      registry,
		handshakeTime: newTimer(add, "handshake", "Time from a CONNECT request to the end of a successful handshake."),
		dnsTime:       newTimer(add, "dns", "Time of a DNS look-up that was not cached."),
		probeTime:     newTimer(add, "probe", "Time of the proxy's own handshake with a server, to see its certificate."),
		uploaded:      bytes.WithLabelValues(string(inspect.Upload)),
		downloaded:    bytes.WithLabelValues(string(inspect.Download)),
		faults:        newFaultCounters(add),
		notices:       newNoticeCounters(add),
	}
}

// newTimer's buckets run from a server next door to 10 s, when most clients give up.
func newTimer(add promauto.Factory, step, help string) prometheus.Histogram {
	return add.NewHistogram(prometheus.HistogramOpts{
		Name: step + "_duration_seconds", Help: help,
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})
}

func newFaultCounters(add promauto.Factory) map[faultKey]prometheus.Counter {
	vec := add.NewCounterVec(prometheus.CounterOpts{
		Name: "faults_total", Help: "Findings on all hosts, by what they did to the client: failed, healed, suspect or harmless.",
	}, []string{"kind", "impact"})
	counters := map[faultKey]prometheus.Counter{}
	for _, kind := range inspect.Kinds() {
		for i := range impactCount {
			counters[faultKey{kind, i}] = vec.WithLabelValues(string(kind), i.String())
		}
	}
	return counters
}

func newNoticeCounters(add promauto.Factory) map[string]prometheus.Counter {
	vec := add.NewCounterVec(prometheus.CounterOpts{
		Name: "notices_total", Help: "Clients that the proxy turned away, and trouble of its own.",
	}, []string{"reason"})
	counters := map[string]prometheus.Counter{}
	for _, reason := range []string{
		"too_many_connections", "unauthenticated", "forbidden", "bad_request", "accept_failed", "ca_expired", "panic", other,
	} {
		counters[reason] = vec.WithLabelValues(reason)
	}
	return counters
}

// Observe counts a record. It does not allocate for a host that it knows.
func (m *Metrics) Observe(record inspect.Record) {
	switch r := record.(type) {
	case inspect.Handshake:
		m.hosts.addHandshake(&r)
		if r.Result == inspect.ResultOK {
			m.handshakeTime.Observe(r.Duration.Seconds())
		}
	case inspect.Transfer:
		m.uploaded.Add(float64(max(r.Sent, 0)))
		m.downloaded.Add(float64(max(r.Received, 0)))
	case inspect.Finding:
		if counter, known := m.faults[faultKey{r.Kind, impactOf(&r)}]; known {
			counter.Inc()
			m.hosts.addFinding(&r)
		}
	case inspect.Timing:
		m.observeStep(r.Step, r.Duration)
	case inspect.Notice:
		cmp.Or(m.notices[r.Reason], m.notices[other]).Inc()
	}
}

func (m *Metrics) observeStep(step inspect.Step, took time.Duration) {
	switch step {
	case inspect.StepDNS:
		m.dnsTime.Observe(took.Seconds())
	case inspect.StepProbe:
		m.probeTime.Observe(took.Seconds())
	}
}
