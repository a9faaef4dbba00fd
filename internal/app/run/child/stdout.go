package child

import (
	"io"
	"os"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/spool"
)

// streamLimit is the most of stdin or stdout that is kept. It also ends the hold on an endless stream, as of yes(1).
const streamLimit = 1 << 30

func newSpool() *spool.Spool { return spool.New(budget.ForProcess(), streamLimit) }

// A Hold keeps one try's stdout back until it is known to be the last, so that a file or a pipe gets the bytes of only one.
type Hold struct {
	out *os.File
	tee *tee

	mu   sync.Mutex
	kept *spool.Spool
	// Bytes pass on once it is live, and are dropped once it is discarded.
	live, discarded bool
	// failure is the first error of out.
	failure error
}

// HoldBack returns nil for a log, which passes live: a terminal or another device, or a stream that stderr shares.
func HoldBack(stdout, stderr *os.File) *Hold {
	info, err := stdout.Stat()
	if other, _ := stderr.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 || sameStream(stdout, stderr, info, other) {
		return nil
	}
	h := &Hold{out: stdout, kept: newSpool()}
	if h.tee, err = newTee(stdout, h, io.Discard, nil); err != nil {
		h.live = true // With no pipe to be had, the command still runs once.
	}
	return h
}

// Input is what the command is to write to.
func (h *Hold) Input() *os.File {
	if h.tee == nil {
		return h.out
	}
	return h.tee.input
}

// Write is for the tee. What cannot be kept ends the hold.
func (h *Hold) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.discarded || !h.live && h.kept.Append(data) == nil {
		return len(data), nil
	}
	if h.goLive(); h.failure == nil {
		_, h.failure = h.out.Write(data)
	}
	return len(data), h.failure
}

func (h *Hold) goLive() {
	if !h.live {
		h.live = true
		_, h.failure = io.Copy(h.out, h.kept.Reader())
		h.kept.Close()
	}
}

// Discard drops all that the try has written, and will write. It reports false if some has passed on already.
func (h *Hold) Discard() bool {
	if h == nil {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.discarded = !h.live; h.discarded {
		h.kept.Close()
		h.tee.input.Close()
	}
	return h.discarded
}

// Release passes on what the try has written. The command has not learned of a write that fails, so the caller must tell.
func (h *Hold) Release() error {
	if h == nil || h.tee == nil {
		return nil
	}
	h.mu.Lock()
	h.goLive()
	h.mu.Unlock()
	h.tee.finish()
	h.mu.Lock()
	defer h.mu.Unlock()
	if readerLeft(h.failure) {
		return nil
	}
	return h.failure
}
