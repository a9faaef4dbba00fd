// Package child runs a command as if the user had started it: it has the
// terminal, gets each signal once, and its exit code is kept.
package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// The exit codes that shells use.
const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignal    = 128 // plus the signal's number
)

// A Command is a program to run.
type Command struct {
	Args                  []string
	Env                   []string
	Stdin, Stdout, Stderr *os.File
	// Watch, if not nil, gets a copy of what the command writes to Stderr, which becomes a pipe.
	Watch io.Writer
}

// A Result is how a command ended.
type Result struct {
	// Code is what a shell would report.
	Code int
	// Signalled says that a signal ended the command, or that this process was asked to stop.
	Signalled bool
	// MidLine says that a watched stderr was left in the middle of a line.
	MidLine bool
	// Err says why the command did not start.
	Err error
}

// Run runs c to its end, passing signals on to it.
func (s *Signals) Run(c Command) Result {
	if sig := s.Pending(); sig != nil {
		return Result{Code: codeSignal + number(sig), Signalled: true}
	}
	if c.Watch == nil {
		return s.run(c)
	}
	t, err := newTee(c.Stderr, c.Watch)
	if err != nil {
		return s.run(c) // with no pipe to be had, the command still runs
	}
	c.Stderr = t.input
	result := s.run(c)
	t.finish()
	result.MidLine = t.midLine.Load()
	return result
}

func (s *Signals) run(c Command) Result {
	// Linux tells a child of its parent's death when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd, err := start(c.Args, func(cmd *exec.Cmd) {
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Stdin, c.Stdout, c.Stderr
	})
	if err != nil {
		return notStarted(c.Args[0], err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState says it all
	}()
	s.relay(cmd.Process, ended)
	code, signalled := exitCode(cmd.ProcessState)
	return Result{Code: code, Signalled: signalled || s.Pending() != nil}
}

func notStarted(program string, err error) Result {
	// A whole command line, given as one word, may hold a secret.
	name, _, quotedWhole := strings.Cut(program, " ")
	name, _, assignment := strings.Cut(sanitize.Text(sanitize.HideURLs(name)), "=")
	_, notThere := exec.LookPath(program)
	switch missing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || program == ""; {
	case missing && notThere == nil:
		return Result{Code: codeCannotRun, Err: fmt.Errorf("%s: its interpreter is missing; check its #! line, and that its lines do not end in CRLF", name)}
	case missing && assignment:
		return Result{Code: codeNotFound, Err: fmt.Errorf("%s=…: command not found; set variables before tlsmedic, or use: run -- env %[1]s=… COMMAND", name)}
	case missing && quotedWhole:
		return Result{Code: codeNotFound, Err: fmt.Errorf("%s …: command not found; give its arguments as separate words, or use: run -- sh -c '…'", name)}
	case missing:
		return Result{Code: codeNotFound, Err: fmt.Errorf("%s: command not found; check its spelling and PATH", name)}
	}
	if withName, ok := errors.AsType[*exec.Error](err); ok {
		err = withName.Err
	}
	return Result{Code: codeCannotRun, Err: fmt.Errorf("%s: %w; check that it is a program that you may run", name, textfile.Cause(err))}
}
