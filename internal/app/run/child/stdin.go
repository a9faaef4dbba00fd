package child

import (
	"errors"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

const (
	// feedSize is what a pipe usually holds.
	feedSize = 64 << 10
	// No system signals that a pipe has been emptied. It is looked at without a pause so many times, and then with ever longer ones.
	eagerLooks   = 200
	longestPause = 20 * time.Millisecond
)

// An Input gives each try the same stdin. It takes from a pipe only what the command has read, so that a script's next command gets the rest.
type Input struct {
	source *os.File
	// offset is where a file began, and is -1 for anything else.
	offset int64
	// kept is nil unless source is a pipe or a socket. lost says that it lacks some of what was read.
	kept *budget.Spool
	lost bool
}

// NewInput is called before the first try.
func NewInput(stdin *os.File) *Input {
	in := &Input{source: stdin, offset: -1}
	switch info, err := stdin.Stat(); {
	case err != nil || info.Mode()&os.ModeCharDevice != 0:
	case info.Mode().IsRegular():
		in.offset, _ = stdin.Seek(0, io.SeekCurrent)
	default:
		in.kept = newSpool()
	}
	return in
}

// Whole reports whether another try would read what the earlier ones have.
func (in *Input) Whole() bool { return !in.lost }

// Open returns one try's stdin. The caller calls done when that try has ended.
func (in *Input) Open() (stdin *os.File, done func()) {
	if in.kept == nil {
		if in.offset >= 0 {
			_, _ = in.source.Seek(in.offset, io.SeekStart)
		}
		return in.source, func() {}
	}
	source, err := newPeeker(in.source)
	var feed *os.File
	if err == nil {
		stdin, feed, err = os.Pipe()
	}
	if err != nil {
		in.lost = !errors.Is(err, io.EOF)
		return in.source, func() {}
	}
	f := &feeder{source: source, stdin: stdin, feed: feed, stop: make(chan struct{}), buffer: make([]byte, feedSize)}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		in.feed(f)
	}()
	return stdin, func() {
		close(f.stop)
		source.interrupt()
		left, _ := io.Copy(io.Discard, stdin)
		<-stopped
		in.take(f, f.offered-int(left))
		stdin.Close()
		source.close()
	}
}

// A feeder writes to one try's stdin.
type feeder struct {
	source      *peeker
	stdin, feed *os.File
	stop        chan struct{}
	buffer      []byte
	// offered counts the bytes in the pipe that have not been taken from the source.
	offered int
}

// feed replays what is kept, and then offers the source's bytes, and takes them only once the command has.
func (in *Input) feed(f *feeder) {
	defer f.feed.Close()
	if _, err := io.Copy(f.feed, in.kept.Reader()); err != nil {
		in.lost = true
		return
	}
	for f.awaitEmpty() {
		in.take(f, f.offered)
		n, err := f.source.peek(f.buffer)
		if err != nil {
			return
		}
		f.offered, _ = f.feed.Write(f.buffer[:n])
	}
}

func (in *Input) take(f *feeder, n int) {
	f.offered = 0
	if n > 0 {
		_, err := io.ReadFull(in.source, f.buffer[:n])
		in.lost = in.lost || err != nil || in.kept.Append(f.buffer[:n]) != nil
	}
}

// awaitEmpty reports whether the command has read all that is in its pipe, and false once it has ended.
func (f *feeder) awaitEmpty() bool {
	for looks, pause := 0, time.Duration(0); ; looks++ {
		empty := unread(f.stdin) == 0
		select {
		case <-f.stop: // Then it may be we who emptied it.
			return false
		default:
		}
		if empty {
			return true
		}
		if runtime.Gosched(); looks > eagerLooks {
			pause = min(2*pause+time.Microsecond, longestPause)
			time.Sleep(pause)
		}
	}
}
