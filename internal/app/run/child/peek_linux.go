package child

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A peeker reads a pipe or a socket, and leaves the bytes there.
type peeker struct {
	source int
	// A pipe's bytes are copied through another. Closing wake ends a wait.
	copies, wake [2]int
}

func newPeeker(source *os.File) (*peeker, error) {
	p := &peeker{source: descriptorOf(source)}
	return p, errors.Join(unix.Pipe2(p.copies[:], unix.O_CLOEXEC), unix.Pipe2(p.wake[:], unix.O_CLOEXEC))
}

// descriptorOf leaves the file's mode as it is, which Fd would not.
func descriptorOf(file *os.File) (descriptor int) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { descriptor = int(fd) })
	}
	return descriptor
}

// peek waits for bytes. It returns io.EOF at the source's end, and after interrupt.
func (p *peeker) peek(buffer []byte) (int, error) {
	for {
		ready := []unix.PollFd{{Fd: int32(p.source), Events: unix.POLLIN}, {Fd: int32(p.wake[0]), Events: unix.POLLIN}}
		if _, _ = unix.Poll(ready, -1); ready[1].Revents != 0 {
			return 0, io.EOF
		}
		n, _, err := unix.Recvfrom(p.source, buffer, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		if errors.Is(err, unix.ENOTSOCK) {
			var copied int64
			if copied, err = unix.Tee(p.source, p.copies[1], len(buffer), unix.SPLICE_F_NONBLOCK); copied > 0 {
				return unix.Read(p.copies[0], buffer)
			}
		}
		switch {
		case n > 0:
			return n, nil
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			return 0, io.EOF
		}
	}
}

func (p *peeker) interrupt() { unix.Close(p.wake[1]) }

func (p *peeker) close() {
	for _, fd := range []int{p.copies[0], p.copies[1], p.wake[0]} {
		unix.Close(fd)
	}
}

func unread(pipe *os.File) int {
	n, _ := unix.IoctlGetInt(descriptorOf(pipe), unix.TIOCINQ)
	return n
}
