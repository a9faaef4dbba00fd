//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pipeLimit is the most that a pipe can hold, so one read of this size empties it.
const pipeLimit = 1 << 20

func readerLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }

// A keeper is a shell that waits beside a tee, and takes its pipe over when this process lets go of it or is killed.
// With no reader, the command would die at its next write: Terraform before it has saved its state.
type keeper struct {
	// shell is nil on a system that has none. It starts to copy when lifeline closes.
	shell    *exec.Cmd
	lifeline *os.File
}

func newKeeper(pipe, out *os.File) (k keeper) {
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return k
	}
	defer theirs.Close()
	shell := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _ <&3; exec cat", "tlsmedic-pipe-keeper")
	shell.Stdin, shell.Stdout, shell.ExtraFiles, shell.Dir = pipe, out, []*os.File{theirs}, "/"
	shell.Env, shell.SysProcAttr = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}, &syscall.SysProcAttr{Setsid: true}
	if k.lifeline = lifeline; shell.Start() == nil {
		k.shell = shell
	}
	return k
}

// await returns when pipe can be read, or at its deadline. A read would block, since the keeper shares the pipe, and a
// blocked system call holds up other goroutines until the runtime notices, for up to 20 ms. So it waits in Go's poller.
func (keeper) await(pipe *os.File) error {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(readable)
}

// readable reports whether a read would return at once.
func readable(pipe uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pipe), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, syscall.EINTR) {
			return ready != 0
		}
	}
}

// dismiss ends a keeper that has nothing to take over.
func (k keeper) dismiss() {
	if k.shell != nil && k.shell.Process.Kill() == nil {
		_ = k.shell.Wait() // It was killed.
	}
	k.lifeline.Close()
}

// abandon empties the pipe, and leaves it to the keeper for the sake of a daemon that still holds it.
func (t *tee) abandon() {
	defer t.output.Close()
	defer t.keeper.lifeline.Close()
	_ = t.output.SetReadDeadline(time.Now())
	if !errors.Is(<-t.stopped, os.ErrDeadlineExceeded) {
		return
	}
	_ = t.output.SetReadDeadline(time.Time{})
	if readable(t.output.Fd()) {
		_ = t.pass(make([]byte, pipeLimit)) // The keeper meets the same error.
	}
}

func sameStream(_, _ *os.File, a, b os.FileInfo) bool { return os.SameFile(a, b) }
