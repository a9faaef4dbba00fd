package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// A try is one run of the command.
type try struct {
	result child.Result
	// stdout is nil if that is the command's own, or shares stderr's pipe.
	stdout       *child.Hold
	began, ended time.Time
	sample       process.Sample
}

// runTries runs the command until it succeeds, fails for good or has had its reruns.
func (r *runner) runTries(signals *child.Signals) (end ending) {
	j := r.job
	var stdin *child.Input
	if j.Reruns > 0 {
		stdin = child.NewInput(j.Stdin)
	}
	for ; ; end.reruns++ {
		t := r.try(signals, stdin, end.reruns < j.Reruns)
		result := t.result
		last := result.Code == 0 || result.Signalled || result.Err != nil || end.reruns == j.Reruns
		if last {
			end.Result = j.release(t)
		}
		// Start a new line after the command's last words, or after the "^C" that a terminal has echoed.
		if result.MidLine || result.Signalled && !j.Watch {
			fmt.Fprintln(j.Console)
		}
		end.undelivered = r.settle(signals, cmp.Or(j.drainLimit, defaultDrainLimit))
		if last {
			r.stop(signals) // A tunnel that is still open then has its record too.
		}
		why := r.judge(t)
		if last {
			return end
		}
		if why == "" || signals.Pending() != nil || !r.mayRerun(t, stdin) {
			end.Result = j.release(t)
			return end
		}
		j.Console.say("the command failed with exit code %d %s; running it again (%d of %d)", result.Code, why, end.reruns+1, j.Reruns)
	}
}

// try runs the command once. If another try may follow, it keeps what that will need.
func (r *runner) try(signals *child.Signals, stdin *child.Input, another bool) (t try) {
	j := r.job
	command := j.command(j.Env.With(slices.Concat(r.recipe.Changes, ownVariables())...))
	if j.Watch {
		command.Watch, command.Omit = r.recorder.Listener(), r.recipe.Noise(j.Env)
	}
	if stdin != nil {
		var done func()
		command.Stdin, done = stdin.Open()
		defer done()
	}
	if t.stdout = child.Capture(j.Stdout, j.Stderr, r.recorder.Listener(), another); t.stdout != nil {
		command.Stdout = t.stdout.Input()
	}
	ctx, stop := context.WithCancel(context.Background())
	sample := make(chan process.Sample)
	go func() { sample <- r.family.Sample(ctx) }()
	t.began = time.Now()
	t.result = signals.Run(command)
	t.ended = time.Now()
	stop()
	t.sample = <-sample
	t.stdout.Finish()
	return t
}

// mayRerun prepares the next try, or says why there can be none.
func (r *runner) mayRerun(t try, stdin *child.Input) bool {
	const refusal = "the command is not run again, since %s"
	switch err := r.prepareEnvironment(); {
	case err != nil:
		r.job.Console.say(refusal, err)
	case !stdin.Whole():
		r.job.Console.say(refusal, "what it has read from stdin could not be kept; give it a file, or < "+os.DevNull)
	case !t.stdout.Discard():
		r.job.Console.say(refusal, "its stdout was too large to hold back; have it write the file itself")
	default:
		return true
	}
	return false
}

// release passes the last try's stdout on, and returns its result.
func (j Job) release(t try) child.Result {
	if err := t.stdout.Release(); err != nil {
		t.result.Code, t.result.Err = max(t.result.Code, 1), fmt.Errorf("cannot write the command's stdout: %w", textfile.Cause(err))
	}
	return t.result
}
