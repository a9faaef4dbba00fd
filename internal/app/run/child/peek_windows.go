package child

import (
	"io"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// A peeker reads a pipe, and leaves the bytes there.
type peeker struct {
	source      *os.File
	interrupted atomic.Bool
}

// look copies what a pipe holds, and returns how much that is.
func look(pipe *os.File, buffer []byte) (int, error) {
	var copied uint32
	if ok, _, err := peekNamedPipe.Call(pipe.Fd(), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), uintptr(unsafe.Pointer(&copied)), 0, 0); uint32(ok) == 0 {
		return 0, err
	}
	return int(copied), nil
}

func newPeeker(source *os.File) (*peeker, error) {
	if _, err := look(source, make([]byte, 1)); err != nil && !readerLeft(err) {
		return nil, err
	}
	return &peeker{source: source}, nil
}

// peek waits for bytes. It returns io.EOF at the source's end, and after interrupt.
func (p *peeker) peek(buffer []byte) (int, error) {
	for pause := time.Duration(0); !p.interrupted.Load(); pause = min(2*pause+time.Microsecond, longestPause) {
		time.Sleep(pause)
		if n, err := look(p.source, buffer); n > 0 {
			return n, nil
		} else if err != nil {
			break
		}
	}
	return 0, io.EOF
}

func (p *peeker) interrupt() { p.interrupted.Store(true) }

func (*peeker) close() {}

// unread is above zero if the pipe holds anything.
func unread(pipe *os.File) int {
	n, _ := look(pipe, make([]byte, 1))
	return n
}
