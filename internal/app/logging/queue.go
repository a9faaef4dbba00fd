package logging

import (
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// queueLimit holds some thousands of findings while a log collector pauses.
	queueLimit = 4 << 20
	// closeTimeout is how long a blocked writer may delay the exit.
	closeTimeout = time.Second
)

// A queue takes lines at once and writes them from a goroutine of its own.
// When it is full it drops lines, and later says how many.
type queue struct {
	out     io.Writer
	encoder zapcore.Encoder
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	lines   [][]byte
	size    int
	dropped int
	closed  bool
}

func newQueue(out io.Writer, encoder zapcore.Encoder) *queue {
	q := &queue{out: out, encoder: encoder, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go q.drain()
	return q
}

func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if q.size+len(line) > queueLimit {
		q.dropped++
	} else {
		q.lines, q.size = append(q.lines, append([]byte(nil), line...)), q.size+len(line)
	}
	q.mu.Unlock()
	q.signal()
	return len(line), nil
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) drain() {
	defer close(q.done)
	for range q.wake {
		q.mu.Lock()
		lines, dropped, closed := q.lines, q.dropped, q.closed
		q.lines, q.size, q.dropped = nil, 0, 0
		q.mu.Unlock()

		// A write for each line keeps it whole on a pipe that others write to.
		for _, line := range lines {
			_, _ = q.out.Write(line) // There is nowhere left to report to.
		}
		if dropped > 0 {
			q.reportDropped(dropped)
		}
		if closed {
			return
		}
	}
}

func (q *queue) reportDropped(dropped int) {
	entry := zapcore.Entry{Level: zap.WarnLevel, Time: time.Now(), Message: "log lines were dropped, because nothing read them in time"}
	if line, err := q.encoder.EncodeEntry(entry, []zap.Field{zap.Int("lines", dropped)}); err == nil {
		_, _ = q.out.Write(line.Bytes())
		line.Free()
	}
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.signal()
	select {
	case <-q.done:
	case <-time.After(closeTimeout):
	}
}
