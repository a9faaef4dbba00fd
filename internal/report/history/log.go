// Package history keeps serve's records in a folder, one a line and bounded in
// size and age, and reads them back. docs/reports.md describes the files.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

const (
	// flushDelay leaves half of the promised second for the write itself.
	flushDelay = 500 * time.Millisecond
	// hurryAt is a queue long enough to be written without that delay.
	hurryAt = 8192
	// queueLimit is six seconds of the busiest proxy. Past it, only faults are queued, and only faultReserve more.
	queueLimit   = 64 << 10
	faultReserve = 4 << 10
	// batchSize bounds the write buffer, at about 300 KiB, and how long the folder stays locked.
	batchSize = 1024
	// closeTimeout keeps a hung disk from hanging a shutdown.
	closeTimeout = 5 * time.Second
	// warnEvery makes one warning of an outage, even of one that comes and goes.
	warnEvery = 24 * time.Hour
)

var errTooSlow = errors.New("the disk is not keeping up")

// A Log appends records to a history. It is safe for concurrent use, and other
// processes may write to the same folder. While idle it has no goroutine, timer or open file.
type Log struct {
	own atomic.Pointer[report.Run]
	// failing says that the latest write was lost.
	failing atomic.Bool

	mu      sync.Mutex
	queue   []entry
	timer   *time.Timer // calls flush
	dropped bool
	closed  bool

	writing sync.Mutex // guards the rest, and is taken before mu
	store   store
	warn    func(error)
	warned  time.Time
}

// Open starts a history in dir, which it makes if need be. Trouble with the
// disk, now or later, loses records and calls warn, at most once a day.
func Open(dir string, warn func(error)) *Log {
	l := &Log{store: newStore(dir), warn: warn}
	l.timer = time.AfterFunc(flushDelay, l.flush)
	l.timer.Stop()
	if err := l.store.create(); err != nil {
		l.complain(err)
	}
	return l
}

// SetRun says whose faults [Log.Observe] is given, unless their client is on another machine.
func (l *Log) SetRun(run report.Run) { l.own.Store(&run) }

// Observe queues a handshake, finding, transfer or notice. It never waits for the disk.
func (l *Log) Observe(record inspect.Record) {
	if client, fault := faultOf(record); fault && report.Remote(client) == "" {
		l.enqueue(entry{record, l.own.Load()})
	} else {
		l.enqueue(entry{record: record})
	}
}

// ObserveRun queues a run that was handed over, with its records.
func (l *Log) ObserveRun(run report.Run, records []inspect.Record) {
	run.Note(time.Now())
	l.enqueue(entry{run: &run})
	for _, record := range records {
		if _, fault := faultOf(record); fault {
			l.enqueue(entry{record, &run})
		} else {
			l.enqueue(entry{record: record})
		}
	}
}

// faultOf reports whether a record counts against its run, and its client's address.
func faultOf(record inspect.Record) (client string, fault bool) {
	switch r := record.(type) {
	case inspect.Finding:
		return r.Client, true
	case inspect.Transfer:
		return r.Client, r.DroppedDownload()
	}
	return "", false
}

func (l *Log) enqueue(e entry) {
	limit := queueLimit
	switch e.record.(type) {
	case inspect.Handshake, inspect.Transfer, inspect.Notice:
	case inspect.Finding, nil:
		limit += faultReserve
	default:
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.queue) >= limit {
		l.dropped = !l.closed
		return
	}
	l.queue = append(l.queue, e)
	switch len(l.queue) {
	case 1:
		l.timer.Reset(flushDelay)
	case hurryAt:
		l.timer.Reset(0)
	}
}

// Close writes what is queued. Later records are ignored. It fails only if the disk hangs.
func (l *Log) Close() error {
	l.mu.Lock()
	l.closed = true
	l.timer.Stop()
	l.mu.Unlock()

	done := make(chan struct{})
	go func() {
		defer close(done)
		l.flush()
	}()
	select {
	case <-done:
		return nil
	case <-time.After(closeTimeout):
		return fmt.Errorf("closing the history in %s: %w", l.store.dir, errTooSlow)
	}
}

func (l *Log) flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	entries, dropped := l.queue, l.dropped
	l.queue, l.dropped = nil, false
	l.mu.Unlock()

	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for batch := range slices.Chunk(entries, batchSize) {
		lines.Reset()
		now := time.Now()
		for _, e := range batch {
			encode(encoder, e, now)
		}
		err := l.store.append(lines.Bytes(), now)
		l.failing.Store(err != nil)
		if err != nil {
			l.complain(err)
			return
		}
	}
	if dropped {
		l.complain(errTooSlow)
	}
}

func (l *Log) complain(err error) {
	if l.warned.IsZero() || time.Since(l.warned) > warnEvery {
		l.warned = time.Now()
		l.warn(fmt.Errorf("cannot keep history in %s: %w; proxying goes on, and history resumes when it can", l.store.dir, err))
	}
}
