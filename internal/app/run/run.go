// Package run runs one command behind a private proxy, and reports on it.
package run

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/report"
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
	Line Line
	// Inputs says that a CI template has made that line from its inputs.
	Inputs bool

	// Settings.Log must write to Console. Run closes it before the verdict.
	Settings app.Settings
	// Way says how the proxy reaches hosts, and Named lists those that a flag names.
	Way   environ.Way
	Named pattern.List
	// Through returns the way of a client that has a proxy of its own or, with "", none.
	Through func(proxyURL string) (egress.Parents, error)
	// Heir returns a command that calls [Job.Inherit] with the same settings. Nil means that there is none.
	Heir func() *exec.Cmd

	Console *Console
	Outputs Outputs

	// drainLimit, if not zero, takes the place of defaultDrainLimit.
	drainLimit time.Duration
}

// Run serves the proxy on listener, which it closes, and returns how the command ended.
func (j Job) Run(listener net.Listener) child.Result {
	signals := child.Catch()
	defer signals.Release()

	if j.Settings.Intercept.Deploy || config.IsDeployTool(config.ProgramOf(j.Args[0])) {
		child.SpareSurvivors() // Even if this process is killed, a deploy must get to save its state.
	}
	r, err := j.start(listener)
	if err != nil {
		listener.Close()
		return j.untouched(signals, err)
	}
	end := r.runTries(signals)
	r.stop(signals)
	child.SpareSurvivors()
	r.close()
	end.verdict = r.count()
	end.run = r.app.Run
	end.run.ExitCode, end.run.Reruns, end.run.Account = &end.Code, end.reruns, end.verdict.Account
	end.run.Source = cmp.Or(app.SourceToward(r.recorder.peer), end.run.Source)
	j.Settings.Log.Ended(end.run)
	j.Settings.Log.Close()
	r.publish(end)
	return end.Result
}

// An ending is how a job ended.
type ending struct {
	// Result is that of the last try.
	child.Result
	reruns int
	// undelivered counts the connections that were cut with bytes of the command's still on their way.
	undelivered int
	// run and verdict are filled in once the proxy has stopped.
	run     report.Run
	verdict judge.Verdict
}

// RunUntouched runs the command with no proxy, and returns how it ended.
// If why is not nil, it first warns that the proxy cannot start.
func (j Job) RunUntouched(why error) child.Result {
	signals := child.Catch()
	defer signals.Release()
	return j.untouched(signals, why)
}

func (j Job) untouched(signals *child.Signals, why error) child.Result {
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
	child.SpareSurvivors()
	return result
}

func (j Job) command(env environ.Env) child.Command {
	return child.Command{Args: j.Args, Env: env, Stdin: j.Stdin, Stdout: j.Stdout, Stderr: j.Stderr}
}
