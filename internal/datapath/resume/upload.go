package resume

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

const (
	// putLimit covers the default block and part sizes of the storage SDKs.
	putLimit = 16 << 20
	// otherLimit covers what origins let a client send of a request that they then decline unseen.
	otherLimit = 2 << 20
	// fetchSize is the most that one read of the client's body takes.
	fetchSize = 64 << 10
	// memoryLimit bounds all kept bodies together.
	memoryLimit = 128 << 20
)

var errSuperseded = errors.New("this attempt is over")

// A Memory is the budget that kept request bodies share. The zero value is ready to use.
type Memory struct{ used atomic.Int64 }

func (m *Memory) take(n int) bool {
	if m.used.Add(int64(n)) > memoryLimit {
		m.give(n)
		return false
	}
	return true
}

func (m *Memory) give(n int) { m.used.Add(-int64(n)) }

// An upload streams a request's body to one attempt after another, and keeps what it can for the next.
type upload struct {
	source io.Reader
	length int64 // -1 if unknown
	memory *Memory

	mu      sync.Mutex
	limit   int64
	kept    []byte // all that was read, unless that is more than len(kept)
	read    int64
	err     error // from source
	current *replay
	// The source is read on a goroutine of its own, so that an attempt can end
	// while the client is quiet. Fetching closes when that read has filled last.
	fetching     chan struct{}
	buffer, last []byte
}

// newUpload returns nil for a request with no body. All methods accept that.
func newUpload(req *http.Request, memory *Memory) *upload {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	u := &upload{source: req.Body, length: req.ContentLength, memory: memory, limit: otherLimit}
	if req.Method == http.MethodPut && !conditional(req) && u.length <= putLimit {
		u.limit = putLimit
	}
	return u
}

// start returns the body for a new attempt.
func (u *upload) start() io.ReadCloser {
	if u == nil {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.current = &replay{upload: u, closed: make(chan struct{})}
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

// state reports whether bytes were read and not kept, and whether the client failed to send its body.
func (u *upload) state() (lost, broken bool) {
	if u == nil {
		return false, false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.read > int64(len(u.kept)), u.err != nil && !errors.Is(u.err, io.EOF)
}

// keepNoMore returns the memory at the next read, so that a long stream holds none.
func (u *upload) keepNoMore() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.limit = 0
	}
}

// forget returns the memory. An attempt that is still sending from it fails.
func (u *upload) forget() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.drop()
	}
}

func (u *upload) drop() {
	u.memory.give(len(u.kept))
	u.kept, u.limit = nil, 0
}

// fetch reads the source once, and keeps what it can.
func (u *upload) fetch() {
	n, err := u.source.Read(u.buffer)
	u.mu.Lock()
	defer u.mu.Unlock()
	close(u.fetching)
	u.fetching, u.last, u.err = nil, u.buffer[:n], err
	if u.read += int64(n); u.read > u.limit || !u.memory.take(n) {
		u.drop()
		return
	}
	if u.kept == nil {
		u.kept = make([]byte, 0, min(max(u.length, 0), u.limit))
	}
	u.kept = append(u.kept, u.last...)
}

// A replay is one attempt's view of an upload.
type replay struct {
	*upload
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
	r.mu.Lock()
	defer r.mu.Unlock()
	switch behind := r.read - r.offset; {
	case r.current != r:
		return 0, nil, errSuperseded
	case behind == 0 && r.err != nil:
		return 0, nil, r.err
	case behind == 0:
		return 0, r.startFetch(), nil
	case behind <= int64(len(r.last)):
		n = copy(p, r.last[int64(len(r.last))-behind:])
	case r.read == int64(len(r.kept)):
		n = copy(p, r.kept[r.offset:])
	default:
		return 0, nil, errSuperseded
	}
	r.offset += int64(n)
	return n, nil, nil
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

// Close ends a Read that waits, and leaves the source open for the next attempt.
func (r *replay) Close() error {
	r.closing.Do(func() { close(r.closed) })
	return nil
}
