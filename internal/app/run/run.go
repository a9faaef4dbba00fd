// Package run runs one command behind a private proxy, and reports on it.
package run

import (
	"fmt"
	"io"
	"net"
	"os"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// A Job is a command, the proxy to put it behind, and what to write afterwards.
type Job struct {
	Args                  []string
	Env                   environ.Env
	Stdin, Stdout, Stderr *os.File
	// Watch has stderr searched for complaints, which makes it a pipe.
	Watch bool
	// Reruns is how often the command may be run again after a transient fault.
	Reruns int

	// Settings.Log must write to Console. Run closes it before the verdict.
	Settings app.Settings
	// Roots go into the command's bundle.
	Roots trust.Roots
	// Through returns the routes of a client that has a proxy of its own.
	Through func(proxyURL string) (egress.Parents, error)

	Console *Console
	Outputs Outputs
}

// Run serves the proxy on listener, which it closes, and returns the command's exit code.
func (j Job) Run(listener net.Listener) int {
	signals := child.Catch()
	defer signals.Release()
	s, err := j.start(listener)
	if err != nil {
		listener.Close()
		return j.untouched(signals, err)
	}

	result := j.attempts(s, signals)
	s.stop()
	s.conclude(result)
	s.close()
	j.Settings.Log.Close()
	j.publish(s, result)
	return result.Code
}

// RunUntouched runs the command with no proxy, and returns its exit code.
// If why is not nil, it first warns that the proxy cannot start.
func (j Job) RunUntouched(why error) int {
	signals := child.Catch()
	defer signals.Release()
	return j.untouched(signals, why)
}

func (j Job) untouched(signals *child.Signals, why error) int {
	if why != nil {
		j.Console.say("the proxy cannot start, so the command runs without it: %v", why)
	}
	result := signals.Run(j.command(j.Env.With(environ.Change{Name: config.KeyVariable})))
	if result.Code != 0 {
		j.Console.speakUp()
	}
	if result.Err != nil {
		j.Console.say("%v", result.Err)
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
	if j.Console.quiet {
		command.Omit = s.noise
	}
	rewind := j.markStdin()
	for rerun := 1; ; rerun++ {
		result := signals.Run(command)
		// Start a new line after the command's last words, or after the "^C" that a terminal has echoed.
		if result.MidLine || result.Signalled && !j.Watch {
			fmt.Fprintln(j.Console)
		}
		if result.Code == 0 || result.Signalled || result.Err != nil || rerun > j.Reruns {
			return result
		}
		s.settle()
		if !s.conclude(result) || signals.Pending() != nil {
			return result
		}
		j.Console.say("the command failed with exit code %d after a TLS fault; running it again (%d of %d)", result.Code, rerun, j.Reruns)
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
