package resume

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

const (
	// putLimit covers the block, part and single-request sizes of the storage SDKs.
	putLimit = 256 << 20
	// fetchSize is the most that one read of the client's body takes.
	fetchSize = 32 << 10
)

var errSuperseded = errors.New("this attempt is over")

// keepLimit returns how much of a request's body is worth keeping.
func keepLimit(e effect, length int64) int64 {
	switch {
	case e == effectLayer && length <= heldLimit:
		return heldLimit
	case (e == effectReplace || e == effectNone || e == effectOnce) && length <= putLimit:
		return putLimit
	}
	return budget.SpoolMemory // That covers what origins let a client send of a request that they then decline unseen.
}

// An upload streams a request's body to one attempt after another, and keeps what it can for the next.
type upload struct {
	source io.Reader
	length int64 // -1 if unknown

	mu      sync.Mutex
	kept    *budget.Spool // all that was read, unless that is more than its size
	enough  bool          // no later attempt will need it
	read    int64
	err     error // from source
	current *replay
	// The source is read on a goroutine of its own, so that an attempt can end
	// while the client is quiet. Fetching closes when that read has filled last.
	fetching     chan struct{}
	buffer, last []byte
}

// newUpload returns nil for a request with no body. All methods but start accept that.
func newUpload(req *http.Request, e effect, b *budget.Budget) *upload {
	if req.Body == nil {
		return nil
	}
	return &upload{source: req.Body, length: req.ContentLength, kept: budget.NewSpool(b, keepLimit(e, req.ContentLength))}
}

// start returns the body, from offset on, for a new attempt.
func (u *upload) start(offset int64) io.ReadCloser {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.current = &replay{upload: u, offset: offset, closed: make(chan struct{})}
	return u.current
}

// stop gives the current attempt no more bytes, and reports whether it had them all.
func (u *upload) stop() (whole bool) {
	if u == nil {
		return true
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	attempt := u.current
	u.current = nil
	return attempt != nil && attempt.offset == u.read && (u.read == u.length || errors.Is(u.err, io.EOF))
}

// complete keeps the rest of the client's body, between two attempts, and returns its length.
func (u *upload) complete() (int64, error) {
	if u == nil {
		return 0, nil
	}
	for {
		u.mu.Lock()
		read, lost, err := u.read, u.read > u.kept.Size(), u.err
		var fetched <-chan struct{}
		if err == nil && !lost {
			fetched = u.startFetch()
		}
		u.mu.Unlock()
		switch {
		case lost:
			return 0, &mismatch{obstacle: inspect.ObstacleTooLarge}
		case errors.Is(err, io.EOF):
			return read, nil
		case err != nil:
			return 0, err
		}
		<-fetched
	}
}

// reader returns what has been kept so far.
func (u *upload) reader() io.Reader {
	if u == nil {
		return http.NoBody
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return io.NewSectionReader(u, 0, u.kept.Size())
}

func (u *upload) ReadAt(p []byte, offset int64) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.kept.ReadAt(p, offset)
}

// state reports whether bytes were read and not kept, and whether the client failed to send its body.
func (u *upload) state() (lost, broken bool) {
	if u == nil {
		return false, false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.read > u.kept.Size(), u.err != nil && !errors.Is(u.err, io.EOF)
}

// keepNoMore lets go of what was kept at the next read, so that a long stream holds nothing.
func (u *upload) keepNoMore() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.enough = true
	}
}

// forget lets go of what was kept. An attempt that is still sending from it fails.
func (u *upload) forget() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.kept.Close()
	}
}

func (u *upload) startFetch() <-chan struct{} {
	if u.buffer == nil {
		size := int64(fetchSize)
		if u.length > 0 {
			size = min(size, u.length)
		}
		u.buffer = make([]byte, size)
	}
	if u.fetching == nil {
		u.fetching, u.last = make(chan struct{}), nil
		go u.fetch()
	}
	return u.fetching
}

// fetch reads the source once, and keeps what it can.
func (u *upload) fetch() {
	n, err := u.source.Read(u.buffer)
	u.mu.Lock()
	defer u.mu.Unlock()
	close(u.fetching)
	u.fetching, u.last, u.err, u.read = nil, u.buffer[:n], err, u.read+int64(n)
	if u.enough || u.kept.Append(u.last) != nil {
		u.kept.Close()
	}
}

// A replay is one attempt's view of an upload.
type replay struct {
	upload  *upload
	offset  int64
	closed  chan struct{}
	closing sync.Once
}

func (r *replay) Read(p []byte) (int, error) {
	for {
		n, more, err := r.take(p)
		if more == nil {
			return n, err
		}
		select {
		case <-more:
		case <-r.closed:
			return 0, errSuperseded
		}
	}
}

// take copies bytes that are at hand. If there are none yet, more closes when there may be.
func (r *replay) take(p []byte) (n int, more <-chan struct{}, err error) {
	u := r.upload
	u.mu.Lock()
	defer u.mu.Unlock()
	switch behind := u.read - r.offset; {
	case u.current != r:
		return 0, nil, errSuperseded
	case behind == 0 && u.err != nil:
		return 0, nil, u.err
	case behind == 0:
		return 0, u.startFetch(), nil
	case behind <= int64(len(u.last)):
		n = copy(p, u.last[int64(len(u.last))-behind:])
	case u.read == u.kept.Size():
		n, err = u.kept.ReadAt(p[:min(int64(len(p)), behind)], r.offset)
	default:
		return 0, nil, errSuperseded
	}
	r.offset += int64(n)
	return n, nil, err
}

// Close ends a Read that waits, and leaves the source open for the next attempt.
func (r *replay) Close() error {
	r.closing.Do(func() { close(r.closed) })
	return nil
}
