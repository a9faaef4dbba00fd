package child

import (
	"io"
	"os"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"golang.org/x/term"
)

// streamLimit is the most of stdin or stdout that is kept. It also ends the hold on an endless stream, as of yes(1).
const streamLimit = 1 << 30

func newSpool() *budget.Spool { return budget.NewSpool(budget.ForProcess(), streamLimit) }

// A Hold keeps one try's stdout back until it is known to be the last, so that a file or a pipe gets the bytes of only one.
type Hold struct {
	out *os.File
	// device says that out keeps nothing, as /dev/null.
	device bool
	tee    *tee

	mu   sync.Mutex
	kept *budget.Spool
	// Bytes pass on once it is live, and are dropped once it is discarded.
	live, discarded bool
	// failure is the first error of out.
	failure error
}

// Capture passes stdout through a pipe, and shows it to watch. With hold, it is kept back too, unless it is a device.
// It returns nil for a log, which passes live: a terminal, or a stream that stderr shares.
func Capture(stdout, stderr *os.File, watch io.Writer, hold bool) *Hold {
	info, err := stdout.Stat()
	if err != nil || term.IsTerminal(int(stdout.Fd())) || shares(stdout, stderr) {
		return nil
	}
	h := &Hold{out: stdout, kept: newSpool(), device: info.Mode()&os.ModeCharDevice != 0}
	h.live = !hold || h.device
	if h.tee, err = newTee(stdout, h, watch, nil); err != nil {
		h.live = true // With no pipe to be had, the command still runs once.
	}
	return h
}

// shares reports whether two files are one stream, as after 2>&1.
func shares(a, b *os.File) bool {
	aInfo, aErr := a.Stat()
	bInfo, bErr := b.Stat()
	return aErr == nil && bErr == nil && sameStream(a, b, aInfo, bInfo)
}

// Finish returns once all that the command wrote has been seen.
func (h *Hold) Finish() {
	if h != nil && h.tee != nil {
		h.tee.finish()
	}
}

// Input is what the command is to write to.
func (h *Hold) Input() *os.File {
	if h.tee == nil {
		return h.out
	}
	return h.tee.input
}

// Write takes what the tee reads. Bytes that cannot be kept end the hold, so that none is lost.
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
		_, h.failure = io.Copy(h.out, h.kept.Drain())
		h.kept.Close()
	}
}

// Discard drops all that the try has written, and will write. It reports false if some has passed on already.
func (h *Hold) Discard() bool {
	if h == nil || h.device {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.discarded = !h.live; h.discarded {
		h.kept.Close()
	}
	return h.discarded
}

// Release passes on what the try has written. The command has not learned of a write that fails, so the caller must tell.
func (h *Hold) Release() error {
	if h == nil || h.tee == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.goLive()
	if readerLeft(h.failure) {
		return nil
	}
	return h.failure
}
