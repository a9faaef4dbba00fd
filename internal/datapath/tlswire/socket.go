// Package tlswire sits on both sides of crypto/tls on a decrypted connection.
// crypto/tls makes a system call for each 16 KiB record; this package makes one
// for many. It also keeps what the layer below TLS shows: whether the stream
// stands inside a record, and whether it ended with no close_notify.
package tlswire

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

const (
	// BatchSize is the most that one read takes or one write gives.
	BatchSize = 256 << 10
	// recordSize is the most plaintext in one record (RFC 8446, section 5.1).
	recordSize = 16 << 10
	// Once restAfter bytes have come without a pause, the next are left to gather
	// for restTime: a large batch costs little more to fetch than a small one.
	restAfter = 2 << 20
	restTime  = time.Millisecond
	// batchRoom adds space for the headers and tags of a batch's records.
	batchRoom = BatchSize + 2*recordSize
)

// Batches are borrowed only while bytes flow, so an idle connection holds none.
var batches = sync.Pool{New: func() any { return new([batchRoom]byte) }}

// A Socket is the connection below TLS.
type Socket struct {
	net.Conn
	budget *budget.Budget // nil until batches are wanted
	// claimed is how much of it the batches hold, or negative once the socket is closed.
	claimed  int64
	claiming sync.Mutex

	ahead    []byte           // read from Conn, and not yet by TLS
	borrowed *[batchRoom]byte // what ahead lies in, or nil
	streak   int              // bytes that have come in large reads, in a row
	short    bool             // the last read emptied the socket
	noWait   bool             // fail rather than read from Conn
	glance   bool             // fail rather than wait for Conn
	framer   Framer
	// waiting is when a read inside a record began to wait, in Unix nanoseconds, or 0.
	waiting atomic.Int64
	ended   atomic.Bool

	// coming is how many more bytes the current write will bring, at least.
	coming atomic.Int64
	batch  []byte
}

// NewSocket wraps conn, of which first has been read already.
func NewSocket(conn net.Conn, first []byte) *Socket { return &Socket{Conn: conn, ahead: first} }

// mayBorrow claims room for a batch. Without one, each record costs a system call of its own.
func (s *Socket) mayBorrow() bool {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	if s.budget == nil || s.claimed < 0 || !s.budget.Take(batchRoom, budget.Half) {
		return false
	}
	s.claimed += batchRoom
	return true
}

func (s *Socket) giveBack(batch *[batchRoom]byte) {
	batches.Put(batch)
	s.claiming.Lock()
	defer s.claiming.Unlock()
	if s.claimed > 0 {
		s.claimed -= batchRoom
		s.budget.Add(-batchRoom)
	}
}

// release gives up the claims of batches that will never be read or written to their end.
func (s *Socket) release() {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	if s.claimed > 0 {
		s.budget.Add(-s.claimed)
	}
	s.claimed = -1
}

// NetConn returns the wrapped connection.
func (s *Socket) NetConn() net.Conn { return s.Conn }

func (s *Socket) Read(p []byte) (n int, err error) {
	switch {
	case len(s.ahead) > 0:
	case s.noWait:
		return 0, os.ErrDeadlineExceeded // The one error that crypto/tls does not hold against a connection.
	case s.glance:
		n, err = socket.TryRead(s.Conn, p)
		s.framer.Skip(p[:n])
		return n, err
	case s.streak >= recordSize && s.mayBorrow():
		s.borrowed = batches.Get().(*[batchRoom]byte)
		n, err = s.wait(s.borrowed[:BatchSize])
		s.ahead = s.borrowed[:n]
	default:
		n, err = s.wait(p)
		s.framer.Skip(p[:n])
		return n, err
	}
	n = copy(p, s.ahead)
	s.framer.Skip(p[:n])
	s.ahead = s.ahead[n:]
	if len(s.ahead) == 0 {
		s.ahead = nil
		if s.borrowed != nil {
			s.giveBack(s.borrowed)
			s.borrowed = nil
		}
	}
	return n, err
}

func (s *Socket) wait(p []byte) (int, error) {
	if s.framer.Midway() {
		s.waiting.Store(time.Now().UnixNano())
		defer s.waiting.Store(0)
	}
	if s.streak == restAfter && s.short {
		time.Sleep(restTime)
	}
	n, err := s.Conn.Read(p)
	s.short, s.streak = n < len(p), min(s.streak+n, restAfter)
	if n < recordSize/2 {
		s.streak = 0
	}
	if errors.Is(err, io.EOF) {
		s.ended.Store(true)
	}
	return n, err
}

// Write gathers the records of one large write. Records are longer than their
// plaintext, so the last of them always sends the batch. crypto/tls calls it under a lock.
func (s *Socket) Write(record []byte) (int, error) {
	last := s.coming.Load() <= 0 || s.coming.Add(-int64(len(record))) <= 0
	if s.batch == nil {
		if last || !s.mayBorrow() {
			return s.Conn.Write(record)
		}
		s.batch = batches.Get().(*[batchRoom]byte)[:0]
	}
	s.batch = append(s.batch, record...)
	if !last && len(s.batch) < BatchSize {
		return len(record), nil
	}
	_, err := s.Conn.Write(s.batch)
	s.giveBack((*[batchRoom]byte)(s.batch[:batchRoom]))
	s.batch = nil
	if err != nil {
		return 0, err
	}
	return len(record), nil
}
