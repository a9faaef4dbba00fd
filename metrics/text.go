package metrics

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	prefix = "tlsmedic_"
	// textFormat is the one format that Prometheus, the Pushgateway and node_exporter all read.
	textFormat = "text/plain; version=0.0.4; charset=utf-8"
)

// write streams what from gathers, then the series of every host.
func (m *Metrics) write(to io.Writer, from prometheus.Gatherer) error {
	families, err := from.Gather()
	if err != nil {
		return err
	}
	w := bufio.NewWriter(to)
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	m.hosts.writeCounters(w)
	m.hosts.writeTimes(w, time.Now())
	return w.Flush()
}

// writeCounters includes the zeros, since increase() misses a series that is born at 1.
func (t *hostTable) writeCounters(w *bufio.Writer) {
	handshakes := newFamily(w, "handshakes_total", "counter", "Client connections, by how their TLS handshake ended.", "host", "result")
	t.each(func(h *host) {
		for i, result := range t.results {
			handshakes.sample(float64(h.handshakes[i]), h.name, string(result))
		}
	})

	kinds := inspect.Kinds()
	findings := newFamily(w, "findings_total", "counter", "Faults that were diagnosed, whatever they did to the client.", "host", "kind")
	t.each(func(h *host) {
		for _, kind := range kinds {
			findings.sample(float64(h.of(kind).findings), h.name, string(kind))
		}
	})

	retries := newFamily(w, "retries_total", "counter", "Faults that called for healing, by how it ended.", "host", "outcome", "reason")
	t.each(func(h *host) {
		for _, kind := range kinds {
			if counts := h.of(kind).retries; healable(kind) || slices.Max(counts[:]) > 0 {
				for i, outcome := range t.outcomes {
					retries.sample(float64(counts[i]), h.name, string(outcome), string(kind))
				}
			}
		}
	})
}

// healable picks the kinds that are worth three zeros on every host.
func healable(kind inspect.Kind) bool {
	switch kind {
	case inspect.WrongCertificate, inspect.ExpiredCertificate, inspect.DNSFailure, inspect.HandshakeFailed,
		inspect.LargeHelloDropped, inspect.BadRecordMAC, inspect.ConnectionLost:
		return true
	}
	return false
}

// writeTimes has no zeros, which would read as 1970.
func (t *hostTable) writeTimes(w *bufio.Writer, now time.Time) {
	findings := newFamily(w, "last_finding_timestamp_seconds", "gauge", "When a kind of fault was last found on a host.", "host", "kind")
	t.each(func(h *host) {
		for _, counts := range h.kinds {
			findings.sample(seconds(slices.Max(counts.last[:])), h.name, string(counts.kind))
		}
	})

	faults := newFamily(w, "last_fault_timestamp_seconds", "gauge", "When a kind of fault on a host last had this impact on a client.", "host", "impact", "kind")
	t.each(func(h *host) {
		for _, counts := range h.kinds {
			for i := range impactCount {
				if counts.last[i] != 0 {
					faults.sample(seconds(counts.last[i]), h.name, i.String(), string(counts.kind))
				}
			}
		}
	})

	expiry := newFamily(w, "certificate_expiry_timestamp_seconds", "gauge", "When the certificate that a host last served, in the past day, expires.", "host")
	t.each(func(h *host) {
		if !idle(h.expirySeen, now) {
			expiry.sample(float64(h.expiry), h.name)
		}
	})
}

func seconds(unixMilli int64) float64 { return float64(unixMilli) / 1000 }

// A family writes one metric in the text format. Errors stay in w, for Flush to return.
type family struct {
	w      *bufio.Writer
	name   string
	labels []string
	line   []byte
}

func newFamily(w *bufio.Writer, name, metricType, help string, labels ...string) *family {
	fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", prefix+name, help, metricType)
	return &family{w: w, name: prefix + name, labels: labels}
}

// sample writes one series. Each of labelValues satisfies [fitsLabel].
func (f *family) sample(value float64, labelValues ...string) {
	f.line = append(f.line[:0], f.name...)
	separator := "{"
	for i, label := range f.labels {
		for _, piece := range [...]string{separator, label, `="`, labelValues[i], `"`} {
			f.line = append(f.line, piece...)
		}
		separator = ","
	}
	f.line = strconv.AppendFloat(append(f.line, "} "...), value, 'f', -1, 64)
	f.line = append(f.line, '\n')
	_, _ = f.w.Write(f.line)
}
