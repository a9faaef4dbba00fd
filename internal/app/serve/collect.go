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
}

// collectRuns lets a's proxy take hand-overs. The caller closes the result once the proxy has stopped.
func collectRuns(a *app.App, events *history.Log) *handover.Receiver {
	c := collector{a, events}
	receiver := handover.NewReceiver(handover.Sinks{Run: c.countRun, Record: c.countOwn})
	a.Config.Local, a.Config.RunObserver = receiver, receiver.ObserverOf
	return receiver
}

func (c collector) countOwn(record inspect.Record) {
	c.app.Log.Observe(record)
	c.app.Learn(record)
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
	for _, record := range records {
		c.app.Metrics.ObserveAgent(run.Who(), record)
		// A run on another path says nothing of what this proxy should decrypt.
		if behind {
			c.app.Learn(record)
		}
	}
}
