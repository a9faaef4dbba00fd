//go:build unix && !linux

package child

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A peeker cannot be had here: a pipe cannot be read without taking its bytes.
type peeker struct{}

// newPeeker returns io.EOF for a pipe that has ended, as a CI runner's has, which leaves nothing to replay.
func newPeeker(source *os.File) (*peeker, error) {
	ready := []unix.PollFd{{Fd: int32(source.Fd()), Events: unix.POLLIN}}
	_, _ = unix.Poll(ready, 0)
	if info, err := source.Stat(); err == nil && info.Size() == 0 && ready[0].Revents&unix.POLLHUP != 0 {
		return nil, io.EOF
	}
	return nil, errors.ErrUnsupported
}

func (*peeker) peek([]byte) (int, error) { return 0, io.EOF }
func (*peeker) interrupt()               {}
func (*peeker) close()                   {}
func unread(*os.File) int                { return 0 }
