package serve

import (
	"net/url"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// onwardLimit is how many runs may be on their way to a slow collector.
const onwardLimit = 64

// An onward passes runs on to a further collector, with what only this proxy saw of them. No run waits for that.
type onward struct {
	sender  handover.Sender
	log     *logging.Log
	sending errgroup.Group
	memory  *budget.Budget
}

// newOnward passes nothing on if to is nil.
func newOnward(a *app.App, to *url.URL) *onward {
	o := &onward{sender: handover.Sender{To: to, Resolver: a.Resolver(), Roots: a.Roots}, log: a.Log, memory: a.Budget()}
	o.sending.SetLimit(onwardLimit)
	return o
}

func (o *onward) pass(run report.Run, records []inspect.Record) {
	if o.sender.To == nil {
		return
	}
	var tally handover.Tally
	for _, record := range records {
		tally.Observe(record)
	}
	m := handover.NewMessage(run, &tally)
	cost := m.Cost()
	if !o.memory.Take(cost, budget.Overdraft) {
		o.log.Warn("a run is counted only here, since memory is short")
		return
	}
	started := o.sending.TryGo(func() error {
		defer o.memory.Add(-cost)
		if err := o.sender.Send(m); err != nil {
			o.log.Warn("a run is counted only here", zap.Error(err))
		}
		return nil
	})
	if !started {
		o.memory.Add(-cost)
		o.log.Warn("a run is counted only here, since --report-to is too slow")
	}
}

func (o *onward) wait() { _ = o.sending.Wait() }
