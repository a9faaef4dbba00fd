package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Read streams the records from since onwards, with their text cleaned, in the
// order in which they were written. It skips damaged lines. If dir has no
// history, the error wraps [fs.ErrNotExist].
func Read(dir string, since time.Time, each func(inspect.Record)) error {
	parts, err := newStore(dir).snapshot()
	defer func() {
		for _, p := range parts {
			p.file.Close()
		}
	}()
	if err != nil {
		return err
	}
	newest, understood := 0, false
	for _, p := range parts {
		err := eachLine(io.LimitReader(p.file, p.size), func(text []byte) bool {
			record, when, lineVersion := decode(text)
			newest, understood = max(newest, lineVersion), understood || record != nil
			if record != nil && !when.Before(since) {
				each(record)
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	if newest > version && !understood {
		return fmt.Errorf("the history in %s is version %d, and this tlsmedic reads version %d: upgrade tlsmedic", dir, newest, version)
	}
	return nil
}

// A part is a file, up to where it ended at one moment.
type part struct {
	file *os.File
	size int64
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
		parts = append(parts, part{file, info.Size()})
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("no history in %s: %w", s.dir, fs.ErrNotExist)
	}
	return parts, nil
}
