package handover

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	// idLimit is how many runs are remembered, so that one which is sent twice counts once.
	idLimit = 32 << 10
	// evidenceLimit is how many runs can be under way behind this proxy and still get its evidence.
	evidenceLimit = 512
	// holdTime is how long a fault that only this proxy knows of waits to be given its build's name.
	holdTime = 5 * time.Minute
)

// Sinks take what a [Receiver] has to count. They are called from many goroutines.
type Sinks struct {
	// Run takes each run once. Behind says that its connections came through this proxy.
	Run func(run report.Run, records []inspect.Record, behind bool)
	// Record takes a record that counts as this proxy's own.
	Record func(inspect.Record)
	// Learn takes what the runs behind this proxy have shown of hosts.
	Learn func(...judge.Lesson)
}

// A Receiver takes handovers, and keeps a proxy from counting the connections of those runs as well.
type Receiver struct {
	sinks     Sinks
	admission *admission

	mu       sync.Mutex
	received *simplelru.LRU[string, struct{}]
	evidence *simplelru.LRU[string, *parentEvidence]
}

// NewReceiver returns a Receiver, which the caller closes once the proxy has stopped.
func NewReceiver(sinks Sinks, memory *budget.Budget) *Receiver {
	r := &Receiver{sinks: sinks, admission: newAdmission(memory)}
	// These fail only for a size below 1.
	r.received, _ = simplelru.NewLRU[string, struct{}](idLimit, nil)
	r.evidence, _ = simplelru.NewLRU(evidenceLimit, func(_ string, p *parentEvidence) { r.releaseHidden(p) })
	return r
}

// Close counts what is still waiting for a handover.
func (r *Receiver) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evidence.Purge()
}

// ObserverOf returns what takes the proxy's records of a run's connections. It is nil for an id that no run would send.
func (r *Receiver) ObserverOf(id string) proxy.Observer {
	if !runID.MatchString(id) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evidenceOf(id) // A short run may hand over before its first record has come through the queue.
	return runObserver{r, id}
}

type runObserver struct {
	receiver *Receiver
	id       string
}

func (o runObserver) Observe(record inspect.Record) {
	r := o.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	switch record := record.(type) {
	case inspect.Handshake:
		r.evidenceOf(o.id).noteAddress(record.Target, record.Address)
	case inspect.Transfer:
		// The run has counted these bytes.
	case inspect.Finding:
		r.noteFinding(o.id, record)
	default:
		r.sinks.Record(record)
	}
}

// evidenceOf needs r.mu. For a run that has been received, it returns evidence that nothing reads.
func (r *Receiver) evidenceOf(id string) *parentEvidence {
	p, ok := r.evidence.Get(id)
	if !ok {
		p = new(parentEvidence)
		if !r.received.Contains(id) {
			r.evidence.Add(id, p)
		}
	}
	return p
}

// noteFinding needs r.mu.
func (r *Receiver) noteFinding(id string, f inspect.Finding) {
	switch p := r.evidenceOf(id); {
	case !hiddenFromRun(f):
		p.noteDiagnosis(f)
	case r.received.Contains(id), len(p.hidden) == hiddenLimit:
		r.sinks.Record(f)
	default:
		p.hidden = append(p.hidden, f)
		if p.release == nil {
			p.release = time.AfterFunc(holdTime, func() {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.releaseHidden(p)
			})
		}
	}
}

// releaseHidden needs r.mu.
func (r *Receiver) releaseHidden(p *parentEvidence) {
	for _, f := range p.hidden {
		r.sinks.Record(f)
	}
	if p.release != nil {
		p.release.Stop()
	}
	p.hidden, p.release = nil, nil
}

// take counts a vetted message, unless its run has been counted.
func (r *Receiver) take(m Message, sender string) {
	behind, first := r.claim(&m)
	if !first || m.head.Elsewhere {
		return
	}
	run := m.head.Run
	run.Source = cmp.Or(run.Source, sender)
	passed := run.ExitCode != nil && *run.ExitCode == 0
	var lessons []judge.Lesson
	for _, e := range m.entries {
		// To the run, every client was on loopback.
		if e.Transfer != nil {
			e.Transfer.Client = run.Source
		}
		if f := e.Finding; f != nil {
			f.Client = run.Source
			// Advice gets pasted into terminals, so it is never the sender's.
			verdict := judge.Judge(judge.Facts{Faults: []inspect.Fault{f.Fault()}, Passed: passed}, judge.Flags{})
			*f, lessons = verdict.Findings[0], append(lessons, verdict.Lessons...)
		}
	}
	if behind { // A run on another path says nothing of what this proxy should decrypt.
		r.sinks.Learn(lessons...)
	}
	r.sinks.Run(run, m.records(), behind)
}

// claim notes that m's run has been received, and completes m with what this proxy saw of it.
func (r *Receiver) claim(m *Message) (behind, first bool) {
	id := m.head.Run.ID
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.received.Contains(id) {
		return false, false
	}
	r.received.Add(id, struct{}{})
	p, behind := r.evidence.Peek(id)
	if behind && !m.head.Elsewhere {
		m.entries = p.complete(m.entries)
		p.hidden = nil
	}
	r.evidence.Remove(id)
	return behind, true
}
