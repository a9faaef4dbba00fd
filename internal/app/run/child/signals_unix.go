//go:build unix

package child

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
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

// DieOf ends this process as the command was ended. A shell stops its script after Ctrl-C only if its child
// died of that. It returns for a signal at which Go would print its stacks, and in a container's first process.
func DieOf(sig os.Signal) {
	if number, _ := sig.(syscall.Signal); slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL}, number) && os.Getpid() != 1 {
		signal.Reset(sig)
		_ = syscall.Kill(os.Getpid(), number)
		time.Sleep(sweepTime) // Another thread may take it.
	}
}

// SpareSurvivors has nothing to do where a process outlives its parent anyway.
func SpareSurvivors() {}

// sweepTime is how long a supervisor that signals each process in turn is given to reach the witness.
const sweepTime = 400 * time.Millisecond

// A signaller sees that the command gets each signal once.
//
// The command shares this process's group, so that it keeps the terminal. A
// terminal, and some CI runners, signal the whole group, and systemd signals each
// process in turn. Passing that on would be a second signal, at which Terraform
// abandons its state. Go does not say where a signal came from, so a witness runs
// beside the command: if the signal ends it too, the command has had its own.
type signaller struct {
	witness *witness
	sweep   time.Duration
}

func newSignaller(sweep time.Duration) *signaller {
	return &signaller{newWitness(), cmp.Or(sweep, sweepTime)}
}

// pass sends sig to the process unless that has had it. It gives up when ended is closed.
func (s *signaller) pass(sig os.Signal, process *os.Process, ended <-chan struct{}) {
	if sig == syscall.SIGPIPE || s.sentToAll(sig, ended) && inOurGroup(process) {
		return
	}
	_ = process.Signal(sig) // It may just have ended.
}

func (s *signaller) sentToAll(sig os.Signal, ended <-chan struct{}) bool {
	if s.witness == nil {
		return (sig == syscall.SIGINT || sig == syscall.SIGQUIT) && term.IsTerminal(syscall.Stdin)
	}
	if asksToStop(sig) {
		select {
		case <-s.witness.ended:
		case <-ended:
		case <-time.After(s.sweep):
		}
	}
	if s.witness.alive() {
		return false
	}
	saw := s.witness.endedBy(sig)
	s.witness = newWitness()
	return saw
}

func inOurGroup(process *os.Process) bool {
	own, _ := unix.Getpgid(0)
	theirs, err := unix.Getpgid(process.Pid)
	return err == nil && own == theirs
}

func (s *signaller) close() {
	if s.witness != nil {
		s.witness.close()
	}
}
