// Package run runs one command behind a private proxy, and reports on it.
package run

import (
	"fmt"
	"io"
	"net"
	"os"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// KeyVariable may hold the key of credential fingerprints.
const KeyVariable = "TLSMEDIC_FINGERPRINT_KEY"

// A Job is a command, the proxy to put it behind, and what to write afterwards.
type Job struct {
	Args                  []string
	Env                   environ.Env
	Stdin, Stdout, Stderr *os.File
	// Watch has stderr searched for complaints, which makes it a pipe.
	Watch bool
	// Reruns is how often the command may be run again after a transient fault.
	Reruns int

	// Proxy lacks only its CA, its fingerprint key and the observers that the outputs need.
	Proxy proxy.Config
	// Scope is what Proxy.Intercept picks.
	Scope ca.Scope
	// Roots go into the command's bundle.
	Roots    trust.Roots
	StateDir string

	// Stopped, if not nil, is called after the last record and before the verdict.
	Stopped func()
	Outputs Outputs
}

// Run serves the proxy on listener, which it closes, and returns the command's exit code.
func (j Job) Run(listener net.Listener) int {
	signals := child.Catch()
	defer signals.Release()
	s, err := j.start(listener)
	if err != nil {
		listener.Close()
		j.say("%s", CannotStart(err))
		return j.untouched(signals)
	}
	defer s.removeFiles()

	result := j.attempts(s, signals)
	s.stop()
	s.conclude(result)
	if j.Stopped != nil {
		j.Stopped()
	}
	j.publish(s, result)
	return result.Code
}

// CannotStart is the warning for a command that has to do without the proxy.
func CannotStart(cause error) string {
	return fmt.Sprintf("the proxy cannot start, so the command runs without it: %v", cause)
}

// RunUntouched runs the command with no proxy, and returns its exit code.
func (j Job) RunUntouched() int {
	signals := child.Catch()
	defer signals.Release()
	return j.untouched(signals)
}

func (j Job) untouched(signals *child.Signals) int {
	result := signals.Run(j.command(j.Env.With(environ.Change{Name: KeyVariable})))
	if result.Err != nil {
		j.say("%v", result.Err)
	}
	return result.Code
}

func (j Job) command(env environ.Env) child.Command {
	return child.Command{Args: j.Args, Env: env, Stdin: j.Stdin, Stdout: j.Stdout, Stderr: j.Stderr}
}

// attempts runs the command until it succeeds, fails for good or has had its reruns.
func (j Job) attempts(s *session, signals *child.Signals) child.Result {
	command := j.command(s.env)
	if j.Watch {
		command.Watch = s.tracker
	}
	rewind := j.markStdin()
	for rerun := 1; ; rerun++ {
		result := signals.Run(command)
		// A terminal has echoed "^C".
		if result.MidLine || result.Signalled && !j.Watch {
			fmt.Fprintln(j.Stderr)
		}
		if result.Code == 0 || result.Signalled || result.Err != nil || rerun > j.Reruns {
			return result
		}
		s.settle()
		if !s.conclude(result) || signals.Pending() != nil {
			return result
		}
		j.say("the command failed with exit code %d after a TLS fault; running it again (%d of %d)", result.Code, rerun, j.Reruns)
		rewind()
	}
}

// markStdin returns a function that puts a redirected file back where it was. A pipe cannot be.
func (j Job) markStdin() (rewind func()) {
	offset, err := j.Stdin.Seek(0, io.SeekCurrent)
	return func() {
		if err == nil {
			_, _ = j.Stdin.Seek(offset, io.SeekStart)
		}
	}
}

func (j Job) say(format string, args ...any) {
	fmt.Fprintf(j.Stderr, "tlsmedic: "+format+"\n", args...)
}
