//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// pipeLimit is the most that a pipe can hold, so one read of this size empties it.
const pipeLimit = 1 << 20

var errAbandoned = errors.New("the pipe is left to its keeper")

func readerLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }

// A keeper is a shell that waits beside a tee, and takes its pipe over when this process lets go of it or is killed.
// With no reader, the command would die at its next write: Terraform before it has saved its state.
type keeper struct {
	// shell is nil on a system that has none. It starts to copy when lifeline closes.
	shell    *exec.Cmd
	lifeline *os.File
	// woken becomes readable when wake closes.
	woken, wake *os.File
}

func newKeeper(pipe, out *os.File) (k keeper) {
	k.woken, k.wake, _ = os.Pipe() // Without them, nothing is woken early.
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

// await returns when pipe can be read. That blocks, since the keeper shares it, so a deadline cannot do this.
func (k keeper) await(pipe *os.File) error {
	files := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}, {Fd: int32(k.woken.Fd()), Events: unix.POLLIN}}
	for files[0].Revents|files[1].Revents == 0 {
		_, _ = unix.Poll(files, -1) // It fails only when a signal comes.
	}
	if files[1].Revents != 0 {
		return errAbandoned
	}
	return nil
}

// dismiss ends a keeper that has nothing to take over.
func (k keeper) dismiss() {
	if k.shell != nil && k.shell.Process.Kill() == nil {
		_ = k.shell.Wait() // It was killed.
	}
	k.close()
}

func (k keeper) close() {
	k.lifeline.Close()
	k.wake.Close()
	k.woken.Close()
}

// abandon empties the pipe, and leaves it to the keeper for the sake of a daemon that still holds it.
func (t *tee) abandon() {
	defer t.output.Close()
	defer t.keeper.close()
	t.keeper.wake.Close()
	if !errors.Is(<-t.stopped, errAbandoned) {
		return
	}
	if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.output.Fd()), Events: unix.POLLIN}}, 0); ready > 0 {
		_ = t.pass(make([]byte, pipeLimit)) // The keeper meets the same error.
	}
}

func sameStream(_, _ *os.File, a, b os.FileInfo) bool { return os.SameFile(a, b) }
