package history

import (
	"bytes"
	"os"
	"time"
)

// makeRoom removes the files that have aged out, and rotates the current one if it is full or old.
func (s store) makeRoom(need int64, now time.Time) error {
	var size int64
	for _, name := range oldestFirst() {
		info, err := os.Stat(s.path(name))
		if err != nil || now.Sub(info.ModTime()) > ageLimit && remove(s.path(name)) == nil {
			continue
		}
		if name == currentFile {
			size = info.Size()
		}
	}
	if size == 0 || size+need <= s.fileLimit && !s.begunBefore(now.Add(-fileSpan)) {
		return nil
	}
	// Windows cannot move a file that is being read. The next write tries again, up to a point.
	if err := s.rotate(now); err != nil && size+need > 2*s.fileLimit {
		return err
	}
	return nil
}

// begunBefore reports whether the current file's first record is older than t.
func (s store) begunBefore(t time.Time) (old bool) {
	s.scan(currentFile, func(text []byte) bool {
		_, when, _ := decode(text)
		old = !when.IsZero() && when.Before(t)
		return when.IsZero()
	})
	return old
}

// rotate lets the previous file go, all but its findings. The steps are in an
// order where a kill between two of them never leaves a record in two files.
func (s store) rotate(now time.Time) error {
	next := s.path(findingsFile + ".new")
	defer os.Remove(next)
	// On a full disk the findings cannot be saved, and rotating is what frees space.
	saved := os.WriteFile(next, s.findingsSince(now.Add(-ageLimit)), 0o600) == nil
	if err := remove(s.path(previousFile)); err != nil {
		return err
	}
	if saved {
		if err := os.Rename(next, s.path(findingsFile)); err != nil {
			return err
		}
	}
	return os.Rename(s.path(currentFile), s.path(previousFile))
}

// findingsSince returns the lines of the newest findings in the two older files.
func (s store) findingsSince(t time.Time) (kept []byte) {
	var found []byte
	for _, name := range []string{findingsFile, previousFile} {
		s.scan(name, func(text []byte) bool {
			if bytes.HasPrefix(text, []byte(findingPrefix)) {
				found = append(append(found, bytes.TrimSpace(text)...), '\n')
				found = lastLines(found, s.findingsLimit)
			}
			return true
		})
	}
	for text := range bytes.Lines(found) {
		if e, when, _ := decode(text); !e.empty() && !when.Before(t) {
			kept = append(kept, text...)
		}
	}
	return kept
}

func lastLines(lines []byte, limit int64) []byte {
	for int64(len(lines)) > limit {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
	}
	return lines
}

// scan reads as much of a file as it can. Housekeeping has no use for an error.
func (s store) scan(name string, each func([]byte) bool) {
	if file, err := os.Open(s.path(name)); err == nil {
		defer file.Close()
		_ = eachLine(file, each)
	}
}
