//go:build unix

package child

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// caughtSignals includes SIGPIPE, so that a closed stderr is an error to this process and not its end.
func caughtSignals() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE}
}

func asksToStop(sig os.Signal) bool {
	return sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 && sig != syscall.SIGPIPE
}

func number(sig os.Signal) int {
	n, _ := sig.(syscall.Signal)
	return int(n)
}

// A forwarder sees that the command gets each signal once.
//
// The command shares this process's group, so that it keeps the terminal. A
// terminal, and some CI runners, signal the whole group; passing that on would
// be a second Ctrl-C, at which Terraform abandons its state. Go does not say
// where a signal came from, so a witness sits in the group: if it has died,
// the command has had the signal too.
type forwarder struct{ witness *witness }

func newForwarder() *forwarder { return &forwarder{newWitness()} }

func (f *forwarder) forward(sig os.Signal, process *os.Process) {
	if sig != syscall.SIGPIPE && !f.delivered(sig, process) {
		_ = process.Signal(sig) // it may just have ended
	}
}

func (f *forwarder) delivered(sig os.Signal, process *os.Process) bool {
	var toGroup bool
	switch {
	case f.witness == nil:
		toGroup = (sig == syscall.SIGINT || sig == syscall.SIGQUIT) && term.IsTerminal(syscall.Stdin)
	case !f.witness.alive():
		toGroup, f.witness = f.witness.close() == codeSignal+number(sig), newWitness()
	}
	own, _ := unix.Getpgid(0)
	theirs, err := unix.Getpgid(process.Pid)
	return toGroup && err == nil && own == theirs
}

func (f *forwarder) close() {
	if f.witness != nil {
		f.witness.close()
	}
}

// witnessTimeout bounds the wait for a witness that has been stopped.
const witnessTimeout = time.Second

// A witness is a shell that echoes lines until a signal ends it.
type witness struct {
	cmd     *exec.Cmd
	ask     io.WriteCloser
	answers *os.File
}

// newWitness returns nil on a system with no shell.
func newWitness() *witness {
	// The trap keeps SIGQUIT from leaving a core file.
	cmd := exec.Command("/bin/sh", "-c", `trap 'exit 131' QUIT; while read -r line; do echo; done`, "tlsmedic-signal-witness")
	answers, output, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer output.Close()
	cmd.Env, cmd.Stdout = []string{}, output
	ask, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		answers.Close()
		return nil
	}
	return &witness{cmd: cmd, ask: ask, answers: answers}
}

// alive needs no delay to be sure: a process with a fatal signal pending cannot answer.
func (w *witness) alive() bool {
	_ = w.answers.SetReadDeadline(time.Now().Add(witnessTimeout))
	if _, err := io.WriteString(w.ask, "\n"); err != nil {
		return false
	}
	_, err := w.answers.Read(make([]byte, 1))
	return err == nil || os.IsTimeout(err)
}

// close returns the witness's exit code, which names the signal that ended it.
func (w *witness) close() int {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
	w.answers.Close()
	code, _ := exitCode(w.cmd.ProcessState)
	return code
}
