package run

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
)

const (
	// defaultDrainLimit bounds the wait for what the command sent before it left. Socket buffers hold some megabytes.
	defaultDrainLimit = 30 * time.Second
	// hurriedDrainLimit applies after a signal, since whoever sent it will soon send SIGKILL.
	hurriedDrainLimit = 2 * time.Second
	// quietTime lets the proxy see the end of the command's connections. Those that stay open and send nothing belong to a daemon.
	quietTime = 250 * time.Millisecond
)

// A runner carries a job out. It holds the running proxy, the environment that leads to it, and the tries so far.
type runner struct {
	job   Job
	app   *app.App
	ports *ports
	// recipe is that of the ladder's rung.
	recipe environ.Recipe
	// ladder is read by the proxy, and replaced between tries.
	ladder atomic.Pointer[judge.Ladder]
	// dir holds the files that clients read. It is empty when nothing is intercepted.
	dir      string
	family   process.Family
	recorder *Recorder
	// flags and tries are what the judge is given. repeats is that of each try's recording.
	flags   judge.Flags
	tries   []judge.Try
	repeats [][]int
	tally   handover.Tally
	sender  *handover.Sender
	stopped bool
}

// ownVariables belong to this run alone: they are secret, or a run inside it would apply them a second time.
func ownVariables() []environ.Change {
	var changes []environ.Change
	for _, name := range []string{
		config.KeyVariable, config.TemplateVariable, "TLSMEDIC_KEY_LOG_FILE",
		"TLSMEDIC_UPSTREAM_PROXY", "TLSMEDIC_UPSTREAM_PAC", "TLSMEDIC_UPSTREAM_AUTH_FILE", "TLSMEDIC_LINK_KEY_FILE",
		"TLSMEDIC_NO_PROXY", "TLSMEDIC_FALLBACK_DIRECT",
		"TLSMEDIC_RERUN", "TLSMEDIC_REPORT", "TLSMEDIC_METRICS_FILE", "TLSMEDIC_PUSH_URL", "TLSMEDIC_REPORT_TO",
	} {
		changes = append(changes, environ.Change{Name: name})
	}
	return changes
}

func (j Job) start(listener net.Listener) (*runner, error) {
	a, err := j.assemble()
	if err != nil {
		return nil, err
	}
	r := &runner{
		job: j, app: a, ports: newPorts(j, port{listener: listener}), family: process.NewFamily(),
		flags: a.Flags, sender: &handover.Sender{To: j.Outputs.ReportTo, Resolver: a.Resolver(), Roots: a.Roots},
	}
	r.flags.Args, r.flags.Inputs, r.flags.TrustVariables = j.Args, j.Inputs, j.Env.TrustVariables()
	r.recorder = NewRecorder(r.observe, a.Learn)
	r.ladder.Store(&judge.Ladder{Decrypting: r.flags.Decrypting})
	a.Clients.Command = &app.Command{
		Parents:   r.ports.parents,
		AllHaveCA: func() bool { return r.ladder.Load().Decrypting },
		Spared:    func(target inspect.Target) bool { return r.ladder.Load().Spares(target) },
	}
	if a.CA != nil {
		for _, note := range a.CA.Notes {
			j.Console.say("%s", note)
		}
		if r.dir, err = newFolder(); err != nil {
			err = fmt.Errorf("cannot make a folder in %s: %w; set TMPDIR (on Windows, TMP) to one that you can write to", os.TempDir(), textfile.Cause(err))
		}
	}
	if err == nil {
		err = r.prepareEnvironment()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	r.ports.serve(a.Start(app.Role{RunID: a.Run.ID, OnCollector: r.sender.NoteCollector, Observe: r.recorder.Observe}))
	return r, nil
}

// assemble makes a proxy whose CA has its key in memory only, unless the user has trusted the lasting one.
func (j Job) assemble() (*app.App, error) {
	j.Settings.Proxy.Transparent = true
	a, err := app.New(j.Settings, provision.ForRun)
	if err == nil && a.KeyErr != nil && len(j.Outputs.Reports) > 0 {
		j.Console.say("the report will not tell whether credentials change: %v. Give --state-dir or %s.", a.KeyErr, config.KeyVariable)
	}
	return a, err
}

// prepareEnvironment sets r.recipe for the ladder's rung, and writes the files that clients read.
func (r *runner) prepareEnvironment() error {
	j, plan := r.job, r.ports.plan()
	plan.Observes, plan.AssumeTrusted = j.observes, j.Settings.Trust.AssumeTrusted
	plan.Reroutes, plan.SystemParent = j.Way.ByFlag, j.Way.BySystem
	if r.app.CA != nil {
		plan.Rung, plan.Dir, plan.CA = environ.Ready, r.dir, r.app.CA.Authority.RootPEM
	}
	if r.ladder.Load().Decrypting {
		plan.Rung = environ.Decrypt
	}
	recipe, err := plan.Prepare(j.Env)
	if err != nil {
		return err
	}
	for _, warning := range recipe.Warnings {
		if !slices.Contains(r.recipe.Warnings, warning) {
			j.Console.say("%s", warning)
		}
	}
	r.recipe = recipe
	return nil
}

// observes is [environ.Plan.Observes]. Storage and vault hosts are where private DNS goes wrong, and NO_PROXY often lists them.
func (j Job) observes(entry string) bool {
	return cloud.StoresData(strings.ToLower(strings.TrimLeft(entry, "*."))) || pattern.FromNoProxy(entry).Overlaps(j.Named)
}

func newFolder() (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "tlsmedic-")
	if err != nil {
		return "", err
	}
	// The command may change to another user, as apt does.
	_ = os.Chmod(dir, 0o755)
	return dir, nil
}

// settle waits until the proxy has delivered what the command sent, and has recorded
// its connections. It returns how many of those still had bytes for a server.
func (r *runner) settle(signals *child.Signals, limit time.Duration) (undelivered int) {
	if signals.Pending() != nil {
		limit = hurriedDrainLimit
	}
	if r.app.Server.Connections() > 0 && r.hasSurvivors() { // Their uploads are not the command's, and go on after it.
		limit = min(limit, hurriedDrainLimit)
		defer func() { undelivered = 0 }()
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	ctx, release := signals.Interruptible(ctx)
	defer release()
	return r.app.Server.Settle(ctx, quietTime)
}

// judge adds the try that has just ended to the facts, and returns why to run the command again, or "".
func (r *runner) judge(t try) (why string) {
	recorded := r.recorder.Take()
	r.tries, r.repeats = append(r.tries, r.complete(recorded, t)), append(r.repeats, recorded.repeats)
	verdict := judge.Judge(judge.Facts{Tries: r.tries}, r.flags)
	for _, found := range verdict.Deduced {
		r.app.Log.Observe(found)
	}
	r.app.Learn(verdict.Lessons...)
	r.ladder.Store(&verdict.Ladder)
	return verdict.Rerun
}

// count gives the final verdict, and counts its findings. The proxy must have stopped.
func (r *runner) count() judge.Verdict {
	late, last := r.recorder.Take(), len(r.tries)-1
	r.tries[last].Faults, r.repeats[last] = append(r.tries[last].Faults, late.Try.Faults...), append(r.repeats[last], late.repeats...)
	verdict := judge.Judge(judge.Facts{Tries: r.tries}, r.flags)
	for try, findings := range verdict.ByTry {
		for i, found := range findings {
			r.observe(found)
			for n := 0; i < len(r.repeats[try]) && n < r.repeats[try][i]; n++ {
				r.observe(found)
			}
		}
	}
	return verdict
}

// observe counts a record, here and for the handover.
func (r *runner) observe(record inspect.Record) {
	r.app.Observe(record)
	r.tally.Observe(record)
}

// stop leaves the proxy to an heir if that is needed, and cuts the connections that are left. It may be called again.
func (r *runner) stop(signals *child.Signals) {
	if r.stopped {
		return
	}
	r.stopped = true
	if r.hasSurvivors() {
		if err := r.bequeath(signals); err != nil {
			r.job.Console.say("what the command has left in the background has no proxy from now on: %v", err)
		}
	}
	now, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.app.Server.Shutdown(now)
}

func (r *runner) close() {
	r.ports.close()
	r.app.Close()
	if r.dir != "" {
		os.RemoveAll(r.dir)
	}
}
