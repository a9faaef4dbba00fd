package history

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

// rereadsPerSpan is how often a window starts afresh to let old records go: every five minutes for the last hour.
const rereadsPerSpan = 12

var errFailing = errors.New("the history cannot be written")

// Windows reports on the latest part of a history for a page that asks every
// few seconds. After the first time, it reads only what has been added.
type Windows struct {
	log     *Log
	options report.CollectorOptions

	mu     sync.Mutex
	bySpan map[time.Duration]*window
}

// A window is a collector that has read a history up to the end of newest.
type window struct {
	collector *report.Collector
	reader    reader
	expires   time.Time
	newest    fs.FileInfo
}

// Windows returns a view of what l, and any other process, has written to the folder.
func (l *Log) Windows(options report.CollectorOptions) *Windows {
	return &Windows{log: l, options: options, bySpan: map[time.Duration]*window{}}
}

// Report covers the past span, and up to a twelfth more. It keeps a collector for each span that it is given.
func (w *Windows) Report(span time.Duration) (report.Report, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.log.failing.Load() {
		return report.Report{}, errFailing
	}
	parts, err := w.log.store.snapshot()
	defer closeAll(parts)
	if err != nil {
		return report.Report{}, err
	}
	now, newest := time.Now(), parts[len(parts)-1]
	known := w.bySpan[span]
	delete(w.bySpan, span) // A read that fails leaves it incomplete, so it is put back only afterwards.
	if known != nil && now.Before(known.expires) && grew(known.newest, newest.info) {
		err = known.reader.read(newest, known.newest.Size())
	} else {
		known, err = w.open(parts, now, span)
	}
	if err != nil {
		return report.Report{}, err
	}
	known.newest = newest.info
	w.bySpan[span] = known
	return known.collector.Report(), nil
}

func grew(was, is fs.FileInfo) bool { return os.SameFile(was, is) && is.Size() >= was.Size() }

func (w *Windows) open(parts []part, now time.Time, span time.Duration) (*window, error) {
	collector := report.NewCollector(w.options)
	if own := w.log.own.Load(); own != nil {
		collector.SetRun(*own)
	}
	fresh := &window{collector: collector, reader: reader{since: now.Add(-span), each: collector.ObserveFrom}, expires: now.Add(span / rereadsPerSpan)}
	for _, p := range parts {
		if p.info.ModTime().Before(fresh.reader.since) {
			continue
		}
		if err := fresh.reader.read(p, 0); err != nil {
			return nil, err
		}
	}
	return fresh, nil
}
