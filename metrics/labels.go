package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// MaxLabels bounds [Options.Labels].
	MaxLabels = 4
	// valueLimit caps each label's values, since one may turn out to be a build's number.
	valueLimit = 100
)

// A labelTable counts runs and their faults by the labels that the operator has chosen.
type labelTable struct {
	runs, faults *prometheus.CounterVec

	mu sync.Mutex
	// values holds those that have series, by label.
	values map[string]map[string]bool
}

func (m *Metrics) addLabelTable(keys []string) *labelTable {
	t := &labelTable{
		runs:   m.addCounters("label_runs_total", "Runs, by the labels of --metric-label.", "label", "value"),
		faults: m.addCounters("label_faults_total", "Faults that runs met, by the labels of --metric-label.", "label", "value", "kind", "impact"),
		values: map[string]map[string]bool{},
	}
	for _, key := range keys[:min(len(keys), MaxLabels)] {
		t.values[key] = map[string]bool{}
	}
	return t
}

// each calls count for those of labels that were chosen.
func (t *labelTable) each(labels map[string]string, count func(key, value string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, known := range t.values {
		value, has := labels[key]
		if !has {
			continue
		}
		if !fitsLabel(value) || !known[value] && len(known) >= valueLimit {
			value = other
		}
		if !known[value] { // The zeros, since increase() misses a series that is born at 1.
			known[value] = true
			for _, kind := range inspect.Kinds() {
				t.faults.WithLabelValues(key, value, string(kind), string(inspect.ImpactFailed))
				t.faults.WithLabelValues(key, value, string(kind), string(inspect.ImpactHealed))
			}
		}
		count(key, value)
	}
}

func (t *labelTable) addRun(labels map[string]string) {
	t.each(labels, func(key, value string) { t.runs.WithLabelValues(key, value).Inc() })
}

func (t *labelTable) addFinding(labels map[string]string, f *inspect.Finding, faults int) {
	if f.Impact() != inspect.ImpactHarmless {
		t.each(labels, func(key, value string) {
			t.faults.WithLabelValues(key, value, string(f.Kind), string(f.Impact())).Add(float64(faults))
		})
	}
}
