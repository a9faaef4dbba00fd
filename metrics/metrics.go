// Package metrics turns the proxy's records into Prometheus metrics. A program
// registers them as a [prometheus.Collector], or has them served, written to a
// file or pushed. docs/metrics.md lists the series.
package metrics

import (
	"cmp"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// DefaultMaxHosts is far more hosts than a CI agent meets, and few enough series for one scrape.
const DefaultMaxHosts = 1000

const prefix = "tlsmedic_"

// Options says how [Metrics] behave.
type Options struct {
	// MaxHosts caps the values of the host label. Further hosts share host="other",
	// but one with a fault takes the label of a healthy one. Zero means [DefaultMaxHosts].
	MaxHosts int
	// Version labels tlsmedic_build_info.
	Version string
	// Agent is the agent label of clients on this machine. Empty means the machine's name.
	Agent string
	// Labels are the keys of runs' labels to count by, up to [MaxLabels]. OwnLabels are those of this proxy's own records.
	Labels    []string
	OwnLabels map[string]string
	// Writer returns a name that no other process pushes under until release is called. Nil means that one process pushes for this machine.
	Writer func() (name string, release func())
	// Connections returns the number of open client connections. Nil means no such gauge.
	Connections func() int
}

// Metrics counts what a proxy sees. It is a [prometheus.Collector], and its methods are safe for concurrent use.
type Metrics struct {
	// parts are all the series but those of hosts.
	parts      []prometheus.Collector
	localAgent string
	ownLabels  map[string]string
	writer     func() (string, func())

	hosts                             *hostTable
	agents                            *agentTable
	labels                            *labelTable
	handshakeTime, dnsTime, probeTime prometheus.Histogram
	uploaded, downloaded              prometheus.Counter
	damagedPackets                    prometheus.Counter
	faults                            map[faultKey]prometheus.Counter
	notices                           map[string]prometheus.Counter

	pushing sync.Mutex
	// earlier holds, by URL, what each group of a Pushgateway held before the first push to it.
	earlier map[string]families
}

type faultKey struct {
	kind   inspect.Kind
	impact inspect.Impact
}

// New returns metrics with every counter at zero.
func New(opts Options) *Metrics {
	machine, _ := os.Hostname()
	m := &Metrics{
		localAgent: cmp.Or(opts.Agent, machine),
		ownLabels:  opts.OwnLabels,
		writer:     opts.Writer,
		hosts:      newHostTable(cmp.Or(opts.MaxHosts, DefaultMaxHosts)),
		agents:     newAgentTable(),
		faults:     map[faultKey]prometheus.Counter{},
		notices:    map[string]prometheus.Counter{},
		earlier:    map[string]families{},
	}
	m.parts = []prometheus.Collector{m.agents, buildInfo(opts.Version)}
	m.labels = m.addLabelTable(opts.Labels)
	if opts.Connections != nil {
		m.parts = append(m.parts, prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: prefix + "open_connections", Help: "Client connections that are open now."},
			func() float64 { return float64(opts.Connections()) }))
	}
	m.handshakeTime = m.addTimer("handshake", "Time from a CONNECT request to the end of a successful handshake.")
	m.dnsTime = m.addTimer("dns", "Time of a DNS look-up that was not cached.")
	m.probeTime = m.addTimer("probe", "Time of the proxy's own handshake with a server, to see its certificate.")

	bytes := m.addCounters("bytes_total", "Bytes that clients uploaded and downloaded, counted when a connection ends.", "direction")
	m.uploaded, m.downloaded = bytes.WithLabelValues(string(inspect.Upload)), bytes.WithLabelValues(string(inspect.Download))

	m.damagedPackets = m.addCounters("link_damaged_packets_total", "Packets that the protected link received damaged, and had sent again.").WithLabelValues()

	faults := m.addCounters("faults_total", "Findings on all hosts, by what they did to the client: failed, healed, suspect or harmless.", "kind", "impact")
	for _, kind := range inspect.Kinds() {
		for _, i := range impacts {
			m.faults[faultKey{kind, i}] = faults.WithLabelValues(string(kind), string(i))
		}
	}
	notices := m.addCounters("notices_total", "Clients that the proxy turned away, and trouble of its own.", "reason")
	for _, reason := range []string{
		"too_many_connections", "unauthenticated", "forbidden", "bad_request", "accept_failed", "ca_expired", "records_dropped", "undelivered", "memory_short", "panic", other,
	} {
		m.notices[reason] = notices.WithLabelValues(reason)
	}
	return m
}

func buildInfo(version string) prometheus.Gauge {
	gauge := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: prefix + "build_info", Help: "Always 1. The labels say which build this is.",
		ConstLabels: prometheus.Labels{"version": strings.ToValidUTF8(version, "?"), "goversion": runtime.Version()},
	})
	gauge.Set(1)
	return gauge
}

// addTimer's buckets run from a server next door to 10 s, when most clients give up.
func (m *Metrics) addTimer(step, help string) prometheus.Histogram {
	timer := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: prefix + step + "_duration_seconds", Help: help,
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})
	m.parts = append(m.parts, timer)
	return timer
}

func (m *Metrics) addCounters(name, help string, labels ...string) *prometheus.CounterVec {
	counters := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	m.parts = append(m.parts, counters)
	return counters
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	m.hosts.Describe(out)
	for _, part := range m.parts {
		part.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.hosts.Collect(out)
	for _, part := range m.parts {
		part.Collect(out)
	}
}

// Observe counts a record of this proxy's. It does not allocate for a host that it knows.
func (m *Metrics) Observe(record inspect.Record) { m.observe("", m.ownLabels, record) }

// ObserveRun counts a run that has ended on the named agent, and the records of it that have not been counted yet.
func (m *Metrics) ObserveRun(agent string, labels map[string]string, records []inspect.Record) {
	m.labels.addRun(labels)
	for _, record := range records {
		m.observe(agent, labels, record)
	}
}

func (m *Metrics) observe(agent string, labels map[string]string, record inspect.Record) {
	switch r := record.(type) {
	case inspect.Handshake:
		m.hosts.addHandshake(&r)
		if r.Result == inspect.ResultOK {
			m.handshakeTime.Observe(r.Duration.Seconds())
		}
	case inspect.Transfer:
		m.uploaded.Add(float64(max(r.Sent, 0)))
		m.downloaded.Add(float64(max(r.Received, 0)))
		if r.DroppedDownload() {
			m.hosts.addDropped(&r)
			m.agents.addDropped(m.agentLabel(agent, r.Client))
		}
	case inspect.Finding:
		m.observeFinding(m.agentLabel(agent, r.Client), labels, &r)
	case inspect.Timing:
		m.observeStep(r.Step, r.Duration)
	case inspect.Notice:
		cmp.Or(m.notices[r.Reason], m.notices[other]).Inc()
	}
}

func (m *Metrics) observeFinding(agent string, labels map[string]string, f *inspect.Finding) {
	counter, known := m.faults[faultKey{f.Kind, f.Impact()}]
	if !known {
		return
	}
	faults := f.Occurrences()
	counter.Add(float64(faults))
	m.damagedPackets.Add(float64(max(f.Evidence.Packets, 0)))
	m.hosts.addFinding(f, faults)
	m.agents.addFinding(agent, f, faults)
	m.labels.addFinding(labels, f, faults)
}

// agentLabel is the name that was handed over, or else the client's address, or this machine.
func (m *Metrics) agentLabel(agent, client string) string {
	if label := cmp.Or(agent, report.Remote(client), m.localAgent); fitsLabel(label) {
		return label
	}
	return other
}

func (m *Metrics) observeStep(step inspect.Step, took time.Duration) {
	switch step {
	case inspect.StepDNS:
		m.dnsTime.Observe(took.Seconds())
	case inspect.StepProbe:
		m.probeTime.Observe(took.Seconds())
	}
}
