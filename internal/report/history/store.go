package history

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// The files of a history.
const (
	currentFile  = "events.jsonl"
	previousFile = "events.1.jsonl"
	findingsFile = "events.2.jsonl" // only the findings of files that have gone
	lockFile     = "events.lock"
)

// oldestFirst lists the files that hold records.
func oldestFirst() []string { return []string{findingsFile, previousFile, currentFile} }

const (
	// fileLimit is about 60,000 connections.
	fileLimit = 32 << 20
	// findingsLimit is about 5,000 findings.
	findingsLimit = 4 << 20
	// fileSpan is how long one file takes records, so that a quiet history ages out too.
	fileSpan = 7 * 24 * time.Hour
	// ageLimit covers a monthly job.
	ageLimit = 31 * 24 * time.Hour
)

// A store is a history's folder. It holds no file open between writes, so that
// any process may rotate them, on Windows too.
type store struct {
	dir                      string
	fileLimit, findingsLimit int64
}

func newStore(dir string) store {
	return store{dir: dir, fileLimit: fileLimit, findingsLimit: findingsLimit}
}

func (s store) path(name string) string { return filepath.Join(s.dir, name) }

// lock keeps writers out and, unless flag is os.O_RDONLY, readers too. The
// system lets go if the process dies. Where locks do not work, history goes on without.
func (s store) lock(flag int) (unlock func()) {
	file, err := lockedfile.OpenFile(s.path(lockFile), flag, 0o600)
	if err != nil {
		return func() {}
	}
	return func() { file.Close() }
}

func (s store) openCurrent() (*os.File, error) {
	return os.OpenFile(s.path(currentFile), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// create finds out at once whether the folder can be written.
func (s store) create() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := s.openCurrent()
	if err != nil {
		return err
	}
	return file.Close()
}

// append adds whole lines.
func (s store) append(lines []byte, now time.Time) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	defer s.lock(os.O_RDWR | os.O_CREATE)()
	if err := s.makeRoom(int64(len(lines)), now); err != nil {
		return err
	}
	file, err := s.openCurrent()
	if err != nil {
		return err
	}
	if torn(file) {
		lines = append([]byte("\n"), lines...)
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// torn reports whether a kill or a full disk left the file in the middle of a line.
func torn(file *os.File) bool {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err != nil || last[0] != '\n'
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
