//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// pipeLimit is the most that a pipe can hold, so one read of this size empties it.
	pipeLimit = 1 << 20
	// lastReadTime is the wait for a read that finds the pipe empty.
	lastReadTime = 50 * time.Millisecond
)

func readerLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }

// abandon empties the pipe and leaves it to cat. With no reader, the daemon that holds it would die at its next write.
func (t *tee) abandon() {
	defer t.output.Close()
	_ = t.output.SetReadDeadline(time.Now())
	if !os.IsTimeout(<-t.stopped) {
		return
	}
	buffer := make([]byte, pipeLimit)
	_ = t.output.SetReadDeadline(time.Now().Add(lastReadTime))
	if err := t.pass(buffer); err != nil && !os.IsTimeout(err) {
		return
	}
	heir := exec.Command("cat")
	heir.Stdin, heir.Stdout, heir.Dir = t.output, t.file, "/"
	heir.Env, heir.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	if heir.Start() == nil {
		_ = heir.Process.Release()
	}
}

func sameStream(_, _ *os.File, a, b os.FileInfo) bool { return os.SameFile(a, b) }
