package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// Read streams the records from since onwards, with their text cleaned, in the
// order in which they were written. A record comes with its run if it names one,
// and a run that was handed over also comes once with a nil record. Read skips
// damaged lines. If dir has no history, the error wraps [fs.ErrNotExist].
func Read(dir string, since time.Time, each func(*report.Run, inspect.Record)) error {
	parts, err := newStore(dir).snapshot()
	defer closeAll(parts)
	if err != nil {
		return err
	}
	r := reader{since: since, each: each}
	for _, p := range parts {
		if err := r.read(p, 0); err != nil {
			return err
		}
	}
	if r.newest > version && !r.understood {
		return fmt.Errorf("the history in %s is version %d, and this tlsmedic reads version %d: upgrade tlsmedic", dir, r.newest, version)
	}
	return nil
}

// A reader passes on the entries of some files, and notes the versions that it met.
type reader struct {
	since time.Time
	each  func(*report.Run, inspect.Record)

	newest     int
	understood bool
}

func (r *reader) read(p part, offset int64) error {
	return eachLine(io.NewSectionReader(p.file, offset, p.info.Size()-offset), func(text []byte) bool {
		e, when, lineVersion := decode(text)
		r.newest, r.understood = max(r.newest, lineVersion), r.understood || !e.empty()
		if !e.empty() && !when.Before(r.since) {
			r.each(e.run, e.record)
		}
		return true
	})
}

func closeAll(parts []part) {
	for _, p := range parts {
		p.file.Close()
	}
}

// A part is a file, up to where it ended at one moment.
type part struct {
	file *os.File
	info fs.FileInfo
}

// snapshot opens all the files under the lock, so that a rotation can neither
// hide a record nor repeat one, and writers need not wait for a slow reader.
// The caller closes them, after an error too.
func (s store) snapshot() (parts []part, err error) {
	defer s.lock(os.O_RDONLY)()
	for _, name := range oldestFirst() {
		file, err := os.Open(s.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return parts, err
		}
		info, err := file.Stat()
		if err != nil {
			return append(parts, part{file: file}), err
		}
		parts = append(parts, part{file, info})
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("no history in %s: %w", s.dir, fs.ErrNotExist)
	}
	return parts, nil
}
