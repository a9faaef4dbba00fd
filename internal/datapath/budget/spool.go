package budget

import (
	"errors"
	"io"
	"math"
)

// This file holds a body so that it can be read again: its start in memory, and the rest on disk.

// SpoolMemory is the most that one spool keeps in memory.
const SpoolMemory = 2 << 20

// ErrFull says that a write was refused whole. What was written before can still be read.
var ErrFull = errors.New("there is no room to hold the body")

// ErrLost says that the disk did not give back what it had taken. It is never [io.EOF], which would pass for the end.
var ErrLost = errors.New("the held body cannot be read from the disk")

// A Spool is not safe for concurrent use.
type Spool struct {
	budget *Budget
	limit  int64
	// pieces are never joined, which would take twice their memory for a moment.
	pieces   [][]byte
	inMemory int64
	file     *file // nil until memory has run out
	size     int64
}

// NewSpool returns an empty spool for at most limit bytes. One that memory could hold never uses the disk. The caller must close it.
func NewSpool(b *Budget, limit int64) *Spool { return &Spool{budget: b, limit: limit} }

// Size returns how many bytes the spool holds.
func (s *Spool) Size() int64 { return s.size }

// Append adds all of data, or fails with [ErrFull].
func (s *Spool) Append(data []byte) error {
	size := s.size + int64(len(data))
	switch {
	case len(data) == 0:
	case size > s.limit:
		return ErrFull
	case s.file == nil && size <= SpoolMemory && s.budget.Take(int64(len(data)), Half):
		s.keep(data)
	case s.limit <= SpoolMemory || s.appendToFile(data) != nil:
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

func (s *Spool) appendToFile(data []byte) error {
	if s.file == nil {
		s.file = newFile()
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

// Drain is Reader for the last time: it gives the disk back as it is read, so that its reader can store the same bytes there.
func (s *Spool) Drain() io.Reader { return &drain{spool: s} }

type drain struct {
	spool  *Spool
	offset int64
}

func (d *drain) Read(p []byte) (int, error) {
	n, err := d.spool.ReadAt(p, d.offset)
	if d.offset += int64(n); d.spool.file != nil {
		d.spool.file.giveBack(d.offset - d.spool.inMemory)
	}
	return n, err
}

// Close empties the spool, which then takes no more.
func (s *Spool) Close() {
	s.budget.Add(-s.inMemory)
	if s.file != nil {
		s.file.giveBack(math.MaxInt64)
	}
	*s = Spool{budget: s.budget}
}
