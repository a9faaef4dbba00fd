// Package collect gathers records, and other reports, into one report.
package collect

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

const (
	// defaultMaxHosts matches the default of --max-hosts.
	defaultMaxHosts = 1000
	// faultTenure is how long a fault holds its host's row against newer faults:
	// a flood of bad names cannot push out today's incident, nor shut out tomorrow's.
	faultTenure = time.Hour
)

// Options configure a [Collector].
type Options struct {
	// MaxHosts is how many hosts have a row of their own. The rest share "other". Zero means 1,000.
	MaxHosts int
	// KeyID names the key behind the fingerprints of credentials.
	KeyID string
}

// A Collector gathers records into a [Report], in bounded memory. It is safe for concurrent use.
type Collector struct {
	options Options

	mu       sync.Mutex
	rows     map[inspect.Target]*row
	healthy  list.List // of *row, oldest first
	troubled list.List // of *row, in order of their latest fault
	other    *row      // nil until a host does not fit
	timeline report.Timeline
	mints    mints
	notices  map[string]int
	run      *report.Run // nil until SetRun
}

// New returns an empty Collector.
func New(options Options) *Collector {
	if options.MaxHosts <= 0 {
		options.MaxHosts = defaultMaxHosts
	}
	return &Collector{options: options, rows: map[inspect.Target]*row{}}
}

// Observe adds a record. For a known host it allocates nothing.
func (c *Collector) Observe(record inspect.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := record.(type) {
	case inspect.Handshake:
		c.row(r.Target, r.Time, r.Result.Failed()).addHandshake(&r)
		c.timeline.AddHandshake(&r)
	case inspect.Transfer:
		c.row(r.Target, r.Time, false).addTransfer(&r)
	case inspect.Finding:
		c.row(r.Target, r.Time, r.Severity != inspect.Info).addFinding(&r)
		c.timeline.AddFinding(&r)
	case inspect.Credential:
		c.row(r.Target, r.Time, false).addCredential(&r, c.mints)
		c.mints.note(&r)
	case inspect.Notice:
		tally(&c.notices, r.Reason, 1)
	}
}

// SetRun says whose records [Collector.Observe] is given. Call it again when the command has ended.
func (c *Collector) SetRun(run report.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run = &run
}

// row returns the row that takes a record of target's.
func (c *Collector) row(target inspect.Target, now time.Time, fault bool) *row {
	r := c.rows[target]
	if r == nil && (len(c.rows) < c.options.MaxHosts || fault && c.evict(now)) {
		r = &row{Host: report.Host{Target: target}}
		r.place = c.healthy.PushBack(r)
		c.rows[target] = r
	}
	if r == nil {
		r = c.overflow()
	} else if fault {
		c.markTroubled(r, now)
	}
	r.Note(now)
	return r
}

func (c *Collector) markTroubled(r *row, now time.Time) {
	if r.troubled {
		c.troubled.MoveToBack(r.place)
	} else {
		c.healthy.Remove(r.place)
		r.place, r.troubled = c.troubled.PushBack(r), true
	}
	r.lastFault = now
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
	c.overflow().absorb(r)
	return true
}

func (c *Collector) overflow() *row {
	if c.other == nil {
		c.other = &row{Host: report.Host{Target: inspect.Target{Host: report.OtherName}}, shared: true}
	}
	return c.other
}

// Report returns what has been observed so far. Later records do not change it.
func (c *Collector) Report() report.Report {
	r := c.snapshot()
	r.Assess()
	return r
}

// snapshot only copies, since connections wait while it runs.
func (c *Collector) snapshot() report.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := report.Report{
		Version:  report.Version,
		KeyID:    c.options.KeyID,
		Notices:  maps.Clone(c.notices),
		Hosts:    make([]report.Host, 0, len(c.rows)+1),
		Timeline: report.Timeline{Step: c.timeline.Step, Buckets: slices.Clone(c.timeline.Buckets)},
	}
	for _, row := range c.rows {
		r.Hosts = append(r.Hosts, row.snapshot())
	}
	if c.run != nil {
		r.Runs = []report.Run{*c.run}
	}
	if c.other != nil {
		r.Hosts = append(r.Hosts, c.other.snapshot())
	}
	return r
}
