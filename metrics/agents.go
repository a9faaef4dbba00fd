package metrics

import (
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// agentLimit caps the agent label, since a pool may give each job's machine a new name.
const agentLimit = 1000

var (
	agentFaultsDesc = prometheus.NewDesc(prefix+"agent_faults_total",
		"Faults that an agent met, by what they did to the client.", []string{"agent", "impact"}, nil)
	agentLastFaultDesc = prometheus.NewDesc(prefix+"agent_last_fault_timestamp_seconds",
		"When a fault last had this impact on an agent.", []string{"agent", "impact"}, nil)
	agentDroppedDesc = prometheus.NewDesc(prefix+"agent_dropped_downloads_total",
		"Downloads that an agent left half-way.", []string{"agent"}, nil)
)

// An agentTable holds the agents that most recently had trouble. A healthy agent has no series.
type agentTable struct {
	mu     sync.Mutex
	agents *simplelru.LRU[string, agent]
}

type agent struct {
	faults  [len(impacts)]uint64
	last    [len(impacts)]int64 // Unix milliseconds
	dropped uint64
}

func newAgentTable() *agentTable {
	agents, _ := simplelru.NewLRU[string, agent](agentLimit, nil) // It fails only for a size below one.
	return &agentTable{agents: agents}
}

func (t *agentTable) addFinding(name string, f *inspect.Finding, faults int) {
	impact := slices.Index(impacts[:], f.Impact())
	if f.Impact() == inspect.ImpactHarmless {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a, _ := t.agents.Peek(name)
	a.faults[impact] += uint64(faults)
	a.last[impact] = max(a.last[impact], f.Time.UnixMilli())
	t.agents.Add(name, a)
}

func (t *agentTable) addDropped(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a, _ := t.agents.Peek(name)
	a.dropped++
	t.agents.Add(name, a)
}

// Describe implements [prometheus.Collector].
func (t *agentTable) Describe(out chan<- *prometheus.Desc) {
	out <- agentFaultsDesc
	out <- agentLastFaultDesc
	out <- agentDroppedDesc
}

// Collect implements [prometheus.Collector].
func (t *agentTable) Collect(out chan<- prometheus.Metric) {
	t.mu.Lock()
	names, agents := t.agents.Keys(), t.agents.Values()
	t.mu.Unlock()
	for n, a := range agents {
		out <- prometheus.MustNewConstMetric(agentDroppedDesc, prometheus.CounterValue, float64(a.dropped), names[n])
		for i := range impacts[:len(impacts)-1] {
			out <- prometheus.MustNewConstMetric(agentFaultsDesc, prometheus.CounterValue, float64(a.faults[i]), names[n], string(impacts[i]))
			if a.last[i] != 0 {
				out <- prometheus.MustNewConstMetric(agentLastFaultDesc, prometheus.GaugeValue, seconds(a.last[i]), names[n], string(impacts[i]))
			}
		}
	}
}
