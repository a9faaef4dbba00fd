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
	// otherLimit covers a body that is read before an origin declines the request unseen.
	otherLimit = 64 << 10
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
	// reading is held while source is read. An attempt that is over may still be waiting there.
	reading sync.Mutex

	mu      sync.Mutex
	limit   int64
	kept    []byte // all that was read, unless that is more than len(kept)
	read    int64
	err     error // from source
	current *replay
}

// newUpload returns nil for a request with no body. All methods accept that.
func newUpload(req *http.Request, memory *Memory) *upload {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	u := &upload{source: req.Body, length: req.ContentLength, memory: memory, limit: otherLimit}
	if req.Method == http.MethodPut && !conditional(req) {
		u.limit = putLimit
	}
	if u.length > u.limit {
		u.limit = 0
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
	u.current = &replay{upload: u}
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

// note keeps bytes that came from the source.
func (u *upload) note(data []byte, err error) {
	u.err = err
	if u.read += int64(len(data)); u.read > u.limit || !u.memory.take(len(data)) {
		u.drop()
		return
	}
	if u.kept == nil {
		u.kept = make([]byte, 0, max(u.length, 0))
	}
	u.kept = append(u.kept, data...)
}

// A replay is one attempt's view of an upload.
type replay struct {
	*upload
	offset int64
}

func (r *replay) Read(p []byte) (int, error) {
	if n, done, err := r.fromMemory(p); done {
		return n, err
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if n, done, err := r.fromMemory(p); done {
		return n, err
	}
	n, err := r.source.Read(p)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.note(p[:n], err); r.current != r {
		return 0, errSuperseded
	}
	r.offset += int64(n)
	return n, err
}

// fromMemory does the read unless it needs the source.
func (r *replay) fromMemory(p []byte) (n int, done bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.current == r && r.offset == r.read:
		return 0, r.err != nil, r.err
	case r.current != r || r.read > int64(len(r.kept)):
		return 0, true, errSuperseded
	}
	n = copy(p, r.kept[r.offset:])
	r.offset += int64(n)
	return n, true, nil
}

// Close leaves the source open for the next attempt.
func (*replay) Close() error { return nil }
