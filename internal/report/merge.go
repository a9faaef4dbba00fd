package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// The errors of [Collector.Merge]. After either, nothing has been added.
var (
	ErrRepeated = errors.New("its runs are already counted")
	ErrOverlap  = errors.New("some of its runs are already counted, and the rest cannot be told from them")
)

// Merge adds a whole report. Credentials are kept only while all reports that have a key have the same one.
func (c *Collector) Merge(r Report) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(r.Runs) == 0 {
		r.Runs = []Run{r.asRun()}
	}
	if len(r.Runs) == 1 {
		r.Runs = []Run{r.Runs[0]}
		for i := range r.Hosts {
			r.Runs[0].Visits = append(r.Runs[0].Visits, visitOf(&r.Hosts[i]))
		}
	}
	if err := c.checkNew(r.Runs); err != nil {
		return err
	}
	for _, run := range r.Runs {
		entry := c.runs.of(&run)
		entry.cover(run.Seen)
		entry.Dropped += run.Dropped
		for _, v := range run.Visits {
			own := entry.visit(v.Target, len(v.Faults) > 0)
			own.then(v.Course)
			for kind, faults := range v.Faults {
				own.addFaults(kind, faults, v.FaultsSeen)
			}
		}
		for kind, faults := range run.Faults {
			entry.addFaults(kind, faults, run.FaultsSeen)
		}
	}
	var agent string
	if !slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Who() != r.Runs[0].Who() }) {
		agent = r.Runs[0].Who()
	}
	for _, h := range r.Hosts {
		c.mergeHost(&h, agent)
	}
	for reason, n := range r.Notices {
		tally(&c.notices, reason, n)
	}
	c.timeline.merge(r.Timeline)
	c.options.KeyID = cmp.Or(c.options.KeyID, r.KeyID)
	c.mixedKeys = c.mixedKeys || r.KeyID != "" && r.KeyID != c.options.KeyID
	return nil
}

func (c *Collector) mergeHost(h *Host, agent string) {
	if !h.IsOther() {
		c.row(h.Target, h.Last, h.Health).merge(h, agent)
		return
	}
	other := c.overflow()
	other.merge(h, agent)
	other.Partial = other.Partial || h.Partial || len(h.Holds) == 0
	for name, health := range h.Holds {
		other.hold(name, health)
	}
}

func (c *Collector) checkNew(runs []Run) error {
	var identified, known int
	for _, run := range runs {
		if run.ID == "" {
			continue
		}
		identified++
		if c.runs.others.Contains(keyOf(&run)) {
			known++
		}
	}
	switch known {
	case 0:
		return nil
	case identified:
		return ErrRepeated
	}
	return ErrOverlap
}

// merge adds a host of another report, or one that lost its row. Its findings are agent's, if that is not empty.
func (r *row) merge(h *Host, agent string) {
	latest := !h.Last.Before(r.Last)
	r.cover(h.Seen)
	r.Sent += h.Sent
	r.Received += h.Received
	r.Plain += h.Plain
	r.Outlived += h.Outlived
	r.Dropped += h.Dropped
	for result, n := range h.Handshakes {
		tally(&r.Handshakes, result, n)
	}
	for _, f := range h.Findings {
		if agent != "" {
			f.Agents = []string{agent}
		}
		r.file(f, cmp.Or(f.About, h.Host))
	}
	if r.shared {
		return
	}
	r.Intercepted, r.Partial = r.Intercepted || h.Intercepted, r.Partial || h.Partial
	for _, address := range h.Addresses {
		r.list(&r.Addresses, address)
	}
	for _, issuer := range h.Issuers {
		r.list(&r.Issuers, issuer)
	}
	for call, n := range h.Minted {
		tally(&r.Minted, call, n)
	}
	for _, c := range h.Credentials {
		r.fileCredential(c)
	}
	r.mergeSession(h, latest)
}

func (r *row) mergeSession(h *Host, latest bool) {
	good := h.Handshakes[inspect.ResultOK]
	if r.timed == 0 || good > 0 && latest {
		r.updateSession(&h.Session)
	}
	if good > 0 {
		r.addLatency(good, duration(h.Latency.Mean)*time.Duration(good), duration(h.Latency.Min), duration(h.Latency.Max))
	}
}

func duration(ms float64) time.Duration {
	return time.Duration(ms * float64(time.Millisecond)).Round(time.Microsecond)
}
