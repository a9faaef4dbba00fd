package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// offsetHeader says which bytes of the corpus a fresh reply holds.
const offsetHeader = "Corpus-Offset"

// arrivals counts how often the origin saw a request start, and how often it got the whole of its body.
type arrivals struct{ begun, whole atomic.Int32 }

// connections holds those that an origin has accepted since it last hung up.
type connections struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (c *connections) watch(config *tls.Config) {
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.conns = append(c.conns, hello.Conn)
		return nil, nil
	}
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}

func (l *lane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.Atoi(r.URL.Path[1:])
	if err != nil || id < 0 || id >= len(l.arrivals) || r.Method != l.job(l.seed, id).kind.method() {
		l.complain(fmt.Errorf("%s: no client sent %s %s", l.host, r.Method, r.URL))
		return
	}
	j := l.job(l.seed, id)
	attempt := l.arrivals[id].begun.Add(1)
	if j.kind == post && attempt > 1 {
		l.blame(j, errors.New("it was sent twice"))
	}
	if l.closes {
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "application/octet-stream")

	switch j.kind {
	case put, post:
		l.receive(r, j)
		w.WriteHeader(http.StatusCreated)
	case file, part, head:
		w.Header().Set("Etag", fmt.Sprintf(`"%d"`, id))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(l.content(j)))
	case chunked:
		w.(http.Flusher).Flush()
		_, _ = w.Write(l.content(j))
	case fresh:
		j.offset = (j.offset + int(attempt)*freshLimit) % (corpusSize - freshLimit)
		w.Header().Set(offsetHeader, strconv.Itoa(j.offset))
		fallthrough
	case plain:
		w.Header().Set("Content-Length", strconv.Itoa(j.size))
		_, _ = w.Write(l.content(j))
	}
}

// receive returns only if the upload was whole.
func (l *lane) receive(r *http.Request, j job) {
	err := expect(r.Body, l.content(j))
	if errors.Is(err, errWrong) {
		l.blame(j, err)
	}
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if l.arrivals[j.id].whole.Add(1) > 1 {
		l.blame(j, errors.New("it arrived whole twice"))
	}
}

// errWrong marks what no damage excuses.
var errWrong = errors.New("wrong bytes")

// expect returns nil if body is want, the body's own error if it is a prefix that ends in one, and else errWrong.
func expect(body io.Reader, want []byte) error {
	buf := make([]byte, min(len(want)+1, 32<<10))
	for at := 0; ; {
		n, err := body.Read(buf)
		if !bytes.HasPrefix(want[at:], buf[:n]) {
			return fmt.Errorf("%w between %d and %d", errWrong, at, at+n)
		}
		at += n
		switch {
		case err == io.EOF && at < len(want):
			return fmt.Errorf("%w: a clean end after %d of %d", errWrong, at, len(want))
		case err == io.EOF:
			return nil
		case err != nil:
			return fmt.Errorf("after %d bytes: %w", at, err)
		}
	}
}
