// Package child runs a command as if the user had started it: it has the
// terminal, gets each signal once, and its exit code is kept.
package child

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"syscall"

	"golang.org/x/term"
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
	// Watch, if not nil, gets a copy of what the command writes to Stderr, which becomes a pipe, and to a Stdout that shares it.
	Watch io.Writer
	// Omit, if not nil, matches lines that are left out of a watched stderr.
	Omit *regexp.Regexp
}

// A Result is how a command ended.
type Result struct {
	// Code is what a shell would report.
	Code int
	// Signalled says that a signal ended the command, or that this process was asked to stop.
	Signalled bool
	// Signal is the one that ended the command, or nil.
	Signal os.Signal
	// MidLine says that a watched stderr was left in the middle of a line.
	MidLine bool
	// Err says why the command did not start.
	Err error
}

// Run runs c to its end, passing signals on to it.
func (s *Signals) Run(c Command) Result {
	if sig := s.Pending(); sig != nil {
		return Result{Code: codeSignal + number(sig), Signalled: true, Signal: sig}
	}
	if c.Watch == nil {
		return s.run(c)
	}
	t, err := newTee(c.Stderr, c.Stderr, c.Watch, c.Omit)
	if err != nil {
		return s.run(c) // With no pipe to be had, the command still runs.
	}
	if shares(c.Stdout, c.Stderr) && !term.IsTerminal(int(c.Stdout.Fd())) { // One pipe keeps their lines in order.
		c.Stdout = t.input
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
		_ = cmd.Wait() // ProcessState tells how it ended.
	}()
	s.relay(cmd.Process, ended)
	code, signalled := exitCode(cmd.ProcessState)
	result := Result{Code: code, Signalled: signalled || s.Pending() != nil}
	if signalled {
		result.Signal = syscall.Signal(code - codeSignal)
	}
	return result
}
