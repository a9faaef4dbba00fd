package resume

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// Each fault costs a new connection, a handshake and a slow start. On a link that keeps
// breaking, the rest of a download is therefore fetched in pieces, on several
// connections: while one recovers, the others fill the link.

const (
	// A fault wastes what was in flight of its piece, and each piece costs a round trip.
	pieceSize = 1 << 20
	fetchers  = 8
	// mostAhead is how many pieces may wait for the client. It lets the other fetchers work on past one that is in trouble.
	mostAhead = 3 * fetchers
	// longRest is so much that a link which has damaged one record will probably damage another.
	longRest = 16 << 20
)

// A piece is part of a body. Its fetcher owns all but the filled bytes until done closes.
type piece struct {
	span
	data   []byte
	filled atomic.Int64
	// grown is signalled after filled has.
	grown, done chan struct{}
	faults      []fault
}

// An ahead is the pieces that have been asked for, in order.
type ahead struct {
	pieces []*piece
	taken  int64 // of the first piece
	rest   span  // what no piece covers yet
	// overlap counts the bytes at the start of each piece that the client has by its turn.
	overlap int64

	// wanted has room for all the pieces that the budget has granted.
	wanted  chan *piece
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// fetchAhead starts to fetch in pieces, and reports whether it has. That takes enough still to come, and a Range which
// has worked and then broken. For a long rest after damage, the origin's word that it takes ranges will do.
func (b *body) fetchAhead() bool {
	rest, ok := b.at.rest(b.x.call.Request)
	promising := b.remedy == "" && b.x.retries.damaged && rest.last-rest.first >= longRest && b.at.first.Header.Get("Accept-Ranges") == "bytes"
	if !ok || b.remedy != inspect.RemedyRange && !promising || b.x.retries.fruitless > 1 || b.at.piecesRefused || b.x.upload != nil || len(b.at.given.tail) < b.at.given.tailSize ||
		rest.last-rest.first < 2*pieceSize || b.x.borrower.Sibling() == nil {
		return false
	}
	granted := 0
	for granted < mostAhead && b.x.config.Budget.Take(pieceSize, budget.Half) {
		granted++
	}
	if granted < fetchers {
		b.x.config.Budget.Add(-int64(granted) * pieceSize)
		return false
	}
	ctx, cancel := context.WithCancel(b.x.ctx)
	b.remedy = inspect.RemedyRange
	b.ahead = &ahead{rest: rest, overlap: int64(len(b.at.given.tail)), wanted: make(chan *piece, granted), cancel: cancel}
	for range granted {
		b.ahead.ask(nil)
	}
	for range fetchers {
		fetcher, wanted, first, overlap := b.x.beside(ctx, b.x.borrower.Sibling()), b.ahead.wanted, b.at.first, b.at.given.tailSize
		b.ahead.running.Go(func() {
			defer fetcher.borrower.Close()
			for p := range wanted {
				p.fetch(fetcher, first, overlap)
			}
		})
	}
	return true
}

// ask adds the next piece, if there is one. It reuses buffer unless that is nil.
func (a *ahead) ask(buffer []byte) {
	if a.rest.first > a.rest.last {
		return
	}
	a.rest.first -= a.overlap
	size := min(pieceSize, a.rest.last-a.rest.first+1)
	if buffer == nil {
		buffer = make([]byte, size)
	}
	p := &piece{span: a.rest, data: buffer[:size], grown: make(chan struct{}, 1), done: make(chan struct{})}
	p.last = p.first + size - 1
	a.rest.first += size
	a.pieces = append(a.pieces, p)
	a.wanted <- p
}

// fetch fills p with its part of the version that first came from. If it stops short, the body's own exchange takes over.
func (p *piece) fetch(x *exchange, first *http.Response, overlapSize int) {
	defer close(p.done)
	_ = x.persist(nil, func() (err error) {
		from, rest := p.filled.Load(), p.span
		overlap := lastBytes(p.data[:from], overlapSize)
		rest.first += from - int64(len(overlap))
		x.attempt, err = x.start(withRange(x.call.Request, rest), 0, upstream.Own, limited)
		if err == nil && !continues(first, x.attempt.reply, rest) {
			return &mismatch{obstacle: inspect.ObstacleChanged}
		}
		if err == nil {
			err = skipOverlap(x.attempt, overlap)
		}
		for err == nil && p.filled.Load() < int64(len(p.data)) {
			err = p.fill(x.attempt)
		}
		if p.filled.Load() > from {
			x.progress(true)
		}
		if x.offset, x.total = p.first+p.filled.Load(), p.total; p.filled.Load() == int64(len(p.data)) {
			return nil
		}
		return err
	})
	x.endAttempt()
	p.faults, x.faults = x.faults, nil
}

func (p *piece) fill(a *attempt) error {
	n, err := a.Read(p.data[p.filled.Load():])
	p.filled.Add(int64(n))
	select {
	case p.grown <- struct{}{}:
	default:
	}
	return err
}

// await reports whether the piece has come to hold more than n bytes.
func (p *piece) await(n int64) bool {
	for p.filled.Load() <= n {
		select {
		case <-p.grown:
		case <-p.done:
			return p.filled.Load() > n
		}
	}
	return true
}

// receivePiece copies the next bytes to buffer. If their piece has stopped short, or is of another version, it goes
// back to one connection for good, where the usual rules say whether the body can go on.
func (b *body) receivePiece(buffer []byte) (int, error) {
	a := b.ahead
	p := a.pieces[0]
	ready := p.await(max(a.taken, a.overlap))
	if ready && a.taken == 0 {
		ready, a.taken = bytes.Equal(p.data[:a.overlap], b.at.given.tail), a.overlap
	}
	if !ready {
		b.stopAhead()
		b.at.piecesRefused = true
		return 0, b.resume(nil)
	}
	n := copy(buffer, p.data[a.taken:p.filled.Load()])
	a.taken += int64(n)
	if a.taken < int64(len(p.data)) {
		return n, nil
	}
	b.adoptFaults(p)
	a.pieces, a.taken = a.pieces[1:], 0
	a.ask(p.data)
	if len(a.pieces) == 0 {
		b.stopAhead()
		b.broken = io.EOF
	}
	return n, nil
}

func (b *body) adoptFaults(p *piece) {
	<-p.done
	for _, f := range p.faults {
		f.Evidence.Remedy = inspect.RemedyRange
		b.x.faults = append(b.x.faults, f)
	}
}

func (b *body) stopAhead() {
	a := b.ahead
	if a == nil {
		return
	}
	b.ahead = nil
	a.cancel()
	close(a.wanted)
	a.running.Wait()
	for _, p := range a.pieces {
		b.adoptFaults(p)
	}
	b.x.config.Budget.Add(-int64(cap(a.wanted)) * pieceSize)
}
