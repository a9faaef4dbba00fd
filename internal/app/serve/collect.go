package serve

import (
	"maps"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/history"
)

// A collector counts what runs hand over beside what the daemon sees for itself.
type collector struct {
	app    *app.App
	events *history.Log
	onward *onward
}

// collectRuns returns what takes handovers. The caller closes it once the proxy has stopped.
func collectRuns(a *app.App, events *history.Log, onward *onward) (*handover.Receiver, app.Role) {
	c := collector{a, events, onward}
	receiver := handover.NewReceiver(handover.Sinks{Run: c.countRun, Record: func(record inspect.Record) { c.count(a.Review(record)) }, Learn: a.Learn}, a.Budget())
	return receiver, app.Role{Local: receiver, RunObserver: receiver.ObserverOf, Observe: c.count}
}

func (c collector) count(record inspect.Record) {
	c.app.Observe(record)
	c.events.Observe(record)
}

func (c collector) countRun(run report.Run, records []inspect.Record, behind bool) {
	// The daemon's labels, such as its node's, also describe the runs that come through it.
	if behind && len(c.app.Run.Labels) > 0 {
		labels := maps.Clone(c.app.Run.Labels)
		maps.Copy(labels, run.Labels)
		run.Labels = labels
	}
	c.app.Log.ObserveRun(run, records)
	c.app.Collector.ObserveRun(run, records)
	c.events.ObserveRun(run, records)
	c.app.Metrics.ObserveRun(run.Who(), run.Labels, records)
	c.onward.pass(run, records)
}
