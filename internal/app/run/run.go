// Package run runs one command behind a private proxy, and reports on it.
package run

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/app/run/retry"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/report"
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

	// Line is what the user typed, for advice after a failure.
	Line retry.Line

	// Settings.Log must write to Console. Run closes it before the verdict.
	Settings app.Settings
	// Roots go into the command's bundle.
	Roots trust.Roots
	// Through returns the routes of a client that has a proxy of its own.
	Through func(proxyURL string) (egress.Parents, error)

	Console *Console
	Outputs Outputs

	// drainLimit, if not zero, takes the place of defaultDrainLimit.
	drainLimit time.Duration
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

	end := j.attempts(s, signals)
	s.stop()
	<-s.served
	end.findings = s.ledger.close(end.Code == 0)
	end.run = s.app.Run
	end.run.ExitCode, end.run.Reruns = &end.Code, end.reruns
	end.run.Source = cmp.Or(app.SourceToward(s.ledger.peer), end.run.Source)
	s.close()
	j.Settings.Log.Ended(end.run)
	j.Settings.Log.Close()
	j.publish(s, end)
	return end.Code
}

// An ending is how a job ended.
type ending struct {
	// Result is that of the last try.
	child.Result
	reruns int
	// undelivered counts the connections that were cut with bytes of the command's still on their way.
	undelivered int
	// run and findings are filled in once the proxy has stopped.
	run      report.Run
	findings []inspect.Finding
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
func (j Job) attempts(s *session, signals *child.Signals) ending {
	command := j.command(s.env)
	if j.Watch {
		command.Watch = s.tracker
	}
	if j.Console.quiet {
		command.Omit = s.noise
	}
	rewind := j.markStdin()
	for reruns := 0; ; reruns++ {
		result := signals.Run(command)
		// Start a new line after the command's last words, or after the "^C" that a terminal has echoed.
		if result.MidLine || result.Signalled && !j.Watch {
			fmt.Fprintln(j.Console)
		}
		undelivered := s.settle(signals, cmp.Or(j.drainLimit, defaultDrainLimit))
		last := result.Code == 0 || result.Signalled || result.Err != nil || reruns == j.Reruns || signals.Pending() != nil
		if last {
			s.stop() // A tunnel that is still open then has its record too.
		}
		if transient := s.conclude(result); last || !transient {
			return ending{Result: result, reruns: reruns, undelivered: undelivered}
		}
		j.Console.say("the command failed with exit code %d after a TLS fault; running it again (%d of %d)", result.Code, reruns+1, j.Reruns)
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
