// Package spool holds a body so that it can be read again: its start in memory, and the rest on disk.
package spool

import (
	"errors"
	"io"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// MemoryLimit is the most that one spool keeps in memory.
const MemoryLimit = 2 << 20

// ErrFull says that a write was refused whole. What was written before can still be read.
var ErrFull = errors.New("there is no room to hold the body")

// ErrLost says that the disk did not give back what it had taken. It is never [io.EOF], which would pass for the end.
var ErrLost = errors.New("the held body cannot be read from the disk")

// A Spool is not safe for concurrent use.
type Spool struct {
	budget *budget.Budget
	limit  int64
	// pieces are never joined, which would take twice their memory for a moment.
	pieces   [][]byte
	inMemory int64
	file     *file // nil until memory has run out
	size     int64
}

// New returns an empty spool for at most limit bytes. One that memory could hold never uses the disk. The caller must close it.
func New(b *budget.Budget, limit int64) *Spool { return &Spool{budget: b, limit: limit} }

// Size returns how many bytes the spool holds.
func (s *Spool) Size() int64 { return s.size }

// Append adds all of data, or fails with [ErrFull].
func (s *Spool) Append(data []byte) error {
	size := s.size + int64(len(data))
	switch {
	case len(data) == 0:
	case size > s.limit:
		return ErrFull
	case s.file == nil && size <= MemoryLimit && s.budget.Take(int64(len(data)), budget.Half):
		s.keep(data)
	case s.limit <= MemoryLimit || s.appendToFile(data) != nil:
		return ErrFull
	}
	s.size = size
	return nil
}

// pieceSize is how large a piece grows from small writes, so that a trickle costs no more than a flood.
const pieceSize = 4 << 10

func (s *Spool) keep(data []byte) {
	if len(s.pieces) == 0 || len(s.pieces[len(s.pieces)-1]) >= pieceSize {
		s.pieces = append(s.pieces, nil)
	}
	last := &s.pieces[len(s.pieces)-1]
	*last = append(*last, data...)
	s.inMemory += int64(len(data))
}

func (s *Spool) appendToFile(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = newFile(); err != nil {
			return err
		}
	}
	return s.file.writeAt(data, s.size-s.inMemory)
}

// ReadAt implements [io.ReaderAt].
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := len(p)
	p = p[:max(0, min(int64(len(p)), s.size-offset))]
	for _, piece := range s.pieces {
		skip := min(offset, int64(len(piece)))
		offset -= skip
		n += copy(p[n:], piece[skip:])
	}
	if n < len(p) {
		if err := s.file.readAt(p[n:], offset); err != nil {
			return n, err
		}
	}
	if len(p) < wanted {
		err = io.EOF
	}
	return len(p), err
}

// Reader returns a reader of all that the spool holds now.
func (s *Spool) Reader() io.Reader { return io.NewSectionReader(s, 0, s.size) }

// Close empties the spool, which then takes no more.
func (s *Spool) Close() {
	s.budget.Add(-s.inMemory)
	if s.file != nil {
		s.file.close()
	}
	*s = Spool{budget: s.budget}
}
