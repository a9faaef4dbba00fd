package report

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// This file gathers records, and other reports, into one report.

const (
	// defaultMaxHosts matches the default of --max-hosts.
	defaultMaxHosts = 1000
	// defaultMaxRuns is ten for each agent of a large pool.
	defaultMaxRuns = 2000
	// faultTenure is how long a fault holds its host's row against newer faults:
	// a flood of bad names cannot push out today's incident, nor shut out tomorrow's.
	faultTenure = time.Hour
)

// CollectorOptions configure a [Collector].
type CollectorOptions struct {
	// MaxHosts is how many hosts have a row of their own. The rest share "other". Zero means 1,000.
	MaxHosts int
	// MaxRuns is how many runs of others are listed. Past it the oldest go, and their hosts' counts stay. Zero means 2,000.
	MaxRuns int
	// KeyID names the key behind the fingerprints of credentials.
	KeyID string
}

// A Collector gathers records into a [Report], in bounded memory. It is safe for concurrent use.
type Collector struct {
	options CollectorOptions

	mu       sync.Mutex
	rows     map[inspect.Target]*row
	healthy  list.List // of *row, oldest first
	troubled list.List // of *row, in order of their latest fault
	other    *row      // nil until a host does not fit
	timeline Timeline
	mints    mints
	notices  map[string]int
	runs     runTable
	// mixedKeys says that fingerprints were made with different keys, and so mean nothing side by side.
	mixedKeys bool
}

// NewCollector returns an empty Collector.
func NewCollector(options CollectorOptions) *Collector {
	if options.MaxHosts <= 0 {
		options.MaxHosts = defaultMaxHosts
	}
	return &Collector{options: options, rows: map[inspect.Target]*row{}, runs: newRunTable(cmp.Or(options.MaxRuns, defaultMaxRuns), options.MaxHosts)}
}

// SetRun says whose records [Collector.Observe] is given. Call it again when the command has ended.
func (c *Collector) SetRun(run Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs.setOwn(run)
}

// Observe adds a record of this proxy's. For a known host it allocates nothing.
func (c *Collector) Observe(record inspect.Record) { c.ObserveFrom(nil, record) }

// ObserveRun adds a run that was handed over, with its records.
func (c *Collector) ObserveRun(run Run, records []inspect.Record) {
	c.ObserveFrom(&run, nil)
	for _, record := range records {
		c.ObserveFrom(&run, record)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs.trim()
}

// ObserveFrom adds a record of run's. A nil run is this proxy, and with a nil record only the run is added.
func (c *Collector) ObserveFrom(run *Run, record inspect.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := record.(type) {
	case nil:
		c.runs.owner(run, "")
	case inspect.Handshake:
		c.addHandshake(c.runs.owner(run, ""), &r)
	case inspect.Transfer:
		c.addTransfer(c.runs.owner(run, r.Client), &r)
	case inspect.Finding:
		c.addFinding(c.runs.owner(run, r.Client), &r)
	case inspect.Credential:
		c.row(r.Target, r.Time, OK).addCredential(&r, c.mints)
		c.mints.note(&r)
	case inspect.Notice:
		tally(&c.notices, r.Reason, 1)
	}
}

func (c *Collector) addHandshake(run *runEntry, h *inspect.Handshake) {
	health := OK
	if h.Result.Failed() {
		health = Failed
	}
	row := c.row(h.Target, h.Time, health)
	if row.addHandshake(h); h.Result.Failed() && run.passed() {
		row.Outlived++
	}
	if v := run.visit(h.Target, h.Result.Failed()); h.Result == inspect.ResultOK {
		v.succeed(h.Time, 1)
	} else if h.Result.Failed() && !run.passed() {
		v.fail(h.Time, 0)
	}
	c.timeline.addHandshake(h)
	run.Note(h.Time)
}

func (c *Collector) addTransfer(run *runEntry, t *inspect.Transfer) {
	c.row(t.Target, t.Time, OK).addTransfer(t)
	run.Note(t.Time)
	if t.DroppedDownload() {
		run.Dropped++
		return
	}
	run.visit(t.Target, false)
	v := c.courseOf(run).visit(t.Target, false)
	if t.Plain && t.Received > 0 {
		v.succeed(t.Time, 1)
	}
	v.carry(t.Sent + t.Received)
}

func (c *Collector) addFinding(run *runEntry, f *inspect.Finding) {
	one := findingOf(f)
	if run.Who() != "" {
		one.Agents = []string{run.Who()}
	}
	row := c.row(f.Target, f.Time, one.Health())
	row.file(one, f.Host)
	if one.Health() == Failed {
		c.courseOf(run).visit(f.Target, true).fail(f.Time, f.Evidence.Offset)
	}
	c.timeline.addFinding(f)
	run.Note(f.Time)
	run.addFaults(f.Kind, faultsOf(f), one.Seen)
	run.visit(f.Target, true).addFaults(f.Kind, faultsOf(f), one.Seen)
}

// courseOf returns the entry that follows whether a run's hosts recover. A handshake does not name its client, so a daemon's direct clients share the daemon's.
func (c *Collector) courseOf(run *runEntry) *runEntry {
	if run.ID == "" && run.ExitCode == nil {
		return &c.runs.own
	}
	return run
}

// row returns the row that takes a record of target's, which by itself has this health.
func (c *Collector) row(target inspect.Target, now time.Time, health Health) *row {
	r, fault := c.rows[target], health != OK
	if r == nil && (len(c.rows) < c.options.MaxHosts || fault && c.evict(now)) {
		r = &row{Host: Host{Target: target}}
		r.place = c.healthy.PushBack(r)
		c.rows[target] = r
	}
	if r == nil {
		r = c.overflow()
		r.hold(target.Name(), health)
	} else if fault {
		c.markTroubled(r, now, health)
	}
	r.Note(now)
	return r
}

func (c *Collector) markTroubled(r *row, now time.Time, health Health) {
	if r.troubled {
		c.troubled.MoveToBack(r.place)
	} else {
		c.healthy.Remove(r.place)
		r.place, r.troubled = c.troubled.PushBack(r), true
	}
	r.lastFault, r.Health = now, r.Health.worse(health)
}

// evict makes room for a failing host by folding a less interesting one into "other".
func (c *Collector) evict(now time.Time) bool {
	var r *row
	if newest := c.healthy.Back(); newest != nil {
		r = c.healthy.Remove(newest).(*row)
	} else if oldest := c.troubled.Front(); now.Sub(oldest.Value.(*row).lastFault) > faultTenure {
		r = c.troubled.Remove(oldest).(*row)
	} else {
		return false
	}
	delete(c.rows, r.Target)
	c.overflow().merge(&r.Host, "")
	c.other.hold(r.Name(), r.Health.worse(OK))
	return true
}

func (c *Collector) overflow() *row {
	if c.other == nil {
		c.other = &row{Host: Host{Target: inspect.Target{Host: OtherName}}, shared: true}
	}
	return c.other
}

// Report returns what has been observed so far. Later records do not change it.
func (c *Collector) Report() Report {
	r := c.snapshot()
	r.assess()
	r.Runs = slices.DeleteFunc(r.Runs, func(run Run) bool { return run.ID == "" && run.Who() == "" && run.ExitCode == nil }) // It is this proxy's, and has no name.
	if len(r.Runs) == 0 {
		r.Runs = nil
	}
	return r
}

// snapshot only copies, since connections wait while it runs.
func (c *Collector) snapshot() Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := Report{
		Version:  Version,
		KeyID:    c.options.KeyID,
		Runs:     c.runs.snapshot(),
		Notices:  maps.Clone(c.notices),
		Hosts:    make([]Host, 0, len(c.rows)+1),
		Timeline: Timeline{Step: c.timeline.Step, Buckets: slices.Clone(c.timeline.Buckets)},
	}
	for _, row := range c.rows {
		h := row.snapshot()
		if c.mixedKeys {
			h.Credentials = nil
		}
		if c.runs.own.passed() {
			_, h.Outlived = h.handshakes()
		}
		r.Hosts = append(r.Hosts, h)
	}
	if c.mixedKeys {
		r.KeyID = ""
	}
	if c.other != nil {
		other := c.other.snapshot()
		for target := range c.rows {
			delete(other.Holds, target.Name()) // It has gained a row since.
		}
		r.Hosts = append(r.Hosts, other)
	}
	return r
}
