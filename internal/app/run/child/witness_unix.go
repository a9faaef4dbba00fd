//go:build unix

package child

import (
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	// witnessTimeout bounds the wait for a witness that has been stopped.
	witnessTimeout = time.Second
	// witnessMemory is how long after a witness has ended a signal counts as part of the same sweep.
	witnessMemory = 2 * time.Second
)

// A witness is a shell that echoes lines until a signal ends it.
type witness struct {
	cmd     *exec.Cmd
	ask     io.WriteCloser
	answers *os.File
	// ended is closed once endedAt is set.
	ended   chan struct{}
	endedAt time.Time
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
	w := &witness{cmd: cmd, ask: ask, answers: answers, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState tells how it ended.
		w.endedAt = time.Now()
		close(w.ended)
	}()
	return w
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

// endedBy closes the witness, and reports whether sig had just ended it.
func (w *witness) endedBy(sig os.Signal) bool {
	w.close()
	code, _ := exitCode(w.cmd.ProcessState)
	return code == codeSignal+number(sig) && time.Since(w.endedAt) < witnessMemory
}

func (w *witness) close() {
	_ = w.cmd.Process.Kill()
	<-w.ended
	w.answers.Close()
}
