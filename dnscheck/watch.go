package dnscheck

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

const (
	// watchInterval is how soon an edit is noticed. Between checks, a look-up makes no system call.
	watchInterval = time.Second
	// fileLimit holds the largest ad-blocking hosts files. The rest of a longer one is left to the system.
	fileLimit = 16 << 20
)

// A watched value is loaded when first needed, and again when it may have changed.
type watched[T any] struct {
	// load returns the value, or false if it is the same as last time.
	load func() (T, bool)

	mu    sync.Mutex
	value T
	due   time.Time
}

func (w *watched[T]) get(now time.Time, force bool) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	if force || !now.Before(w.due) {
		if value, changed := w.load(); changed {
			w.value = value
		}
		w.due = now.Add(watchInterval)
	}
	return w.value
}

// watchFile follows a text file. One that cannot be read counts as empty, as it does for the system.
func watchFile[T any](path string, parse func(text string) T) *watched[T] {
	var last os.FileInfo
	return &watched[T]{load: func() (value T, changed bool) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			last = nil
			return parse(""), true
		}
		if last != nil && os.SameFile(info, last) && info.Size() == last.Size() && info.ModTime().Equal(last.ModTime()) {
			return value, false
		}
		data, err := readSome(path)
		if err != nil {
			// This may pass, as when descriptors run out: keep what was read before.
			return parse(""), last == nil
		}
		last = info
		return parse(textfile.Decode(data)), true
	}}
}

func readSome(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, fileLimit))
	if len(data) == fileLimit {
		data = data[:bytes.LastIndexByte(data, '\n')+1] // half a name would be another name
	}
	return data, err
}
