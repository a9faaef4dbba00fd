package run

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/finding/stderrscan"
	"github.com/tlsmedic/tlsmedic/internal/report/collect"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/metrics"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	// grace lets the proxy see the end of the command's connections. Those still open belong to a daemon.
	grace = 250 * time.Millisecond
	// settlePoll is short beside grace.
	settlePoll = 5 * time.Millisecond
)

// A session is a running proxy, and the environment that leads to it.
type session struct {
	server *proxy.Server
	served chan error
	env    environ.Env
	// dir holds the bundle. It is empty when nothing is intercepted.
	dir string

	tracker   *stderrscan.Tracker
	collector *collect.Collector
	// metrics is nil unless an output needs them.
	metrics *metrics.Metrics
	// outputs are the observers other than tracker.
	outputs []proxy.Observer
}

// ownVariables belong to this run alone: they are secret, or a run inside it would apply them a second time.
func ownVariables() []environ.Change {
	var changes []environ.Change
	for _, name := range []string{
		KeyVariable, "TLSMEDIC_UPSTREAM_PROXY", "TLSMEDIC_UPSTREAM_AUTH_FILE", "TLSMEDIC_NO_PROXY",
		"TLSMEDIC_RERUN", "TLSMEDIC_REPORT", "TLSMEDIC_METRICS_FILE", "TLSMEDIC_PUSH_URL",
	} {
		changes = append(changes, environ.Change{Name: name})
	}
	return changes
}

func (j Job) start(listener net.Listener) (*session, error) {
	s := &session{served: make(chan error, 1), tracker: new(stderrscan.Tracker)}
	config := j.Proxy
	plan := environ.Plan{Chained: config.Parent != nil, Roots: j.Roots}
	plan.Host, plan.Port, _ = net.SplitHostPort(listener.Addr().String())
	if err := j.prepareInterception(&config, &plan); err != nil {
		return nil, err
	}
	s.dir = plan.Dir
	recipe, err := plan.Prepare(j.Env)
	if err != nil {
		s.removeFiles()
		return nil, err
	}
	for _, warning := range recipe.Warnings {
		j.say("%s", warning)
	}
	s.env = j.Env.With(append(recipe.Changes, ownVariables()...)...)

	s.collector = collect.New(collect.Options{MaxHosts: j.Outputs.MaxHosts, KeyID: credential.KeyID(config.FingerprintKey)})
	s.outputs = append(slices.Clone(config.Observers), s.collector)
	if j.Outputs.MetricsFile != "" || j.Outputs.PushURL != "" {
		s.metrics = metrics.New(metrics.Options{MaxHosts: j.Outputs.MaxHosts, Version: j.Outputs.Version})
		s.outputs = append(s.outputs, s.metrics)
	}
	config.Observers = append(slices.Clone(s.outputs), s.tracker)
	s.server = proxy.New(config)
	go func() { s.served <- s.server.Serve(listener) }()
	return s, nil
}

// prepareInterception makes a CA whose key stays in memory, and a folder for the files that clients read.
func (j Job) prepareInterception(config *proxy.Config, plan *environ.Plan) error {
	if config.Intercept == nil {
		return nil
	}
	if built := environ.IgnoresBundle(j.Args[0]); built != "" {
		j.say("nothing is intercepted: the command was built with %s, and on this system Go reads SSL_CERT_FILE only from 1.27 on. "+
			`Use --rerun, or start "tlsmedic serve --intercept …" and add its ca.pem to the system's trust store.`, built)
		config.Intercept = nil
		return nil
	}
	authority, err := ca.New(j.Scope, time.Now())
	if err != nil {
		return err
	}
	config.Signer, plan.CA = authority.Signer, authority.RootPEM
	if config.FingerprintKey, err = credential.LoadKey(j.StateDir, j.Env.Get(KeyVariable)); err != nil {
		config.FingerprintKey = nil
		if len(j.Outputs.Reports) > 0 {
			j.say("the report will not tell whether credentials change: %v. Give --state-dir or %s.", err, KeyVariable)
		}
	}
	if plan.Dir, err = newFolder(); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that you can write to", err)
	}
	return nil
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

// settle waits until the proxy has seen the end of the command's connections.
func (s *session) settle() {
	for deadline := time.Now().Add(grace); s.server.Connections() > 0 && time.Now().Before(deadline); {
		time.Sleep(settlePoll)
	}
}

// conclude records what the command's stderr adds, and reports whether another run might succeed.
func (s *session) conclude(result child.Result) (transient bool) {
	conclusion := s.tracker.Conclude(result.Code != 0)
	for _, finding := range conclusion.Findings {
		for _, output := range s.outputs {
			output.Observe(finding)
		}
	}
	return conclusion.Transient
}

func (s *session) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = s.server.Shutdown(ctx) // a daemon's connections are cut
	<-s.served
}

func (s *session) removeFiles() {
	if s.dir != "" {
		os.RemoveAll(s.dir)
	}
}
