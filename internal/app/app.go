// Package app assembles a proxy from the user's settings: its CA, its keys, and
// the observers that "run" and "serve" both have.
package app

import (
	"crypto/x509"
	"net/http"
	"net/url"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/statefile"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
	"github.com/tlsmedic/tlsmedic/metrics"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// Settings are what "run" and "serve" have in common.
type Settings struct {
	// Proxy lacks what is assembled here: Intercept, Signer, FingerprintKey and Observers.
	Proxy     proxy.Config
	Intercept config.Interception
	// Trust lacks Scope and StateDir.
	Trust    provision.Settings
	StateDir string
	// KeyPhrase, if not empty, stands for the fingerprint key in StateDir.
	KeyPhrase string
	MaxHosts  int
	Labels    config.Labels
	// MetricLabels are the keys of labels that metrics are counted by.
	MetricLabels []string
	// Roots are those of --ca-file, which a server may verify against for any client.
	Roots trust.Roots
	// SharesLogin lets every client that may use the proxy use its login at a parent, and its link.
	SharesLogin bool
	Version     string
	Log         *logging.Log
}

// An App is a proxy and its counts. Make it with [New], then call [App.Start], and [App.Close] at the end.
type App struct {
	config proxy.Config
	// Flags are what the judge must know of the settings.
	Flags judge.Flags
	// CA is nil when nothing is intercepted.
	CA *provision.CA
	// KeyErr says why credentials are not fingerprinted. The proxy works without that.
	KeyErr error

	// Run says who and where this process is.
	Run report.Run

	Log       *logging.Log
	Collector *report.Collector
	Metrics   *metrics.Metrics
	// Server is set by Start.
	Server *proxy.Server

	// Hosts is nil when nothing is intercepted.
	Hosts *HostMemory
	// Clients may be added to until Start.
	Clients *Clients
}

// New assembles a proxy. It calls authority only if something is to be intercepted.
func New(s Settings, authority func(provision.Settings) (*provision.CA, error)) (*App, error) {
	a := &App{config: s.Proxy, Log: s.Log, Run: identify(s.Labels)}
	a.config.Budget = budget.ForProcess()
	a.Log.SetRun(a.Run)
	a.Clients = newClients(s)
	a.config.Terms = a.Clients.terms
	if s.Intercept.Enabled() {
		s.Trust.Scope, s.Trust.StateDir = s.Intercept.Scope(), s.StateDir
		var err error
		if a.CA, err = authority(s.Trust); err != nil {
			return nil, err
		}
		a.intercept(s)
	}
	a.Flags = judge.Flags{Intercept: s.Intercept, KeptTunnelled: a.keptTunnelled, Decrypting: a.decryptsAtOnce(s)}
	a.Collector = report.NewCollector(report.CollectorOptions{MaxHosts: s.MaxHosts, KeyID: credential.KeyID(a.config.FingerprintKey)})
	a.Collector.SetRun(a.Run)
	a.Metrics = metrics.New(metrics.Options{
		MaxHosts: s.MaxHosts, Version: s.Version, Agent: a.Run.Who(), Connections: a.connections, Labels: s.MetricLabels, OwnLabels: a.Run.Labels,
		Writer: func() (string, func()) { return statefile.Alias(s.StateDir) },
	})
	return a, nil
}

// intercept gives the proxy what it needs to decrypt, and the rule for when to.
func (a *App) intercept(s Settings) {
	a.config.Signer, a.config.TrustsSigner = a.CA.Authority.Signer, a.CA.TrustedBy
	a.config.FingerprintKey, a.KeyErr = credential.LoadKey(s.StateDir, s.KeyPhrase)
	a.Hosts = OpenHostMemory(MemoryOptions{Dir: s.StateDir, LearnDamage: s.Intercept.Auto, Failed: func(err error) {
		s.Log.Warn("what was learned of hosts will be lost on exit; give --state-dir a folder that you can write to", zap.Error(err))
	}})
	a.Clients.authority, a.Clients.hosts = a.CA.Authority.Root, a.Hosts
	a.config.Intercept = func(target inspect.Target) bool { return a.Clients.Ground(target) != config.NoGround }
}

// decryptsAtOnce reports whether a command starts on the ladder's top rung, since some host is listed or on record.
func (a *App) decryptsAtOnce(s Settings) bool {
	return a.Hosts != nil && (len(s.Intercept.Hosts) > 0 || AnyOnRecord(s.StateDir))
}

// Close saves what was learned, and gives up the CA. Call it after Server.Shutdown.
func (a *App) Close() {
	if a.CA == nil {
		return
	}
	a.Hosts.Close()
	if err := a.CA.Close(); err != nil {
		a.Log.Warn(err.Error())
	}
}

// A Role is what "run" or "serve" adds to the proxy. The fields are those of [proxy.Config].
type Role struct {
	RunID       string
	OnCollector func(parent *url.URL)
	Local       http.Handler
	RunObserver func(id string) proxy.Observer
	// Observe gets every record, after the log. One is counted only once it reaches
	// [App.Observe], so that "run" can first learn what a fault did to its command.
	Observe func(inspect.Record)
}

// Start makes the server.
func (a *App) Start(role Role) *proxy.Server {
	config := a.config
	config.RunID, config.OnCollector, config.Local, config.RunObserver = role.RunID, role.OnCollector, role.Local, role.RunObserver
	config.Observers = []proxy.Observer{ObserverFunc(func(record inspect.Record) {
		if record = a.Review(record); role.Observe != nil {
			role.Observe(record)
		}
	})}
	a.Server = proxy.New(config)
	return a.Server
}

// An ObserverFunc is a [proxy.Observer].
type ObserverFunc func(inspect.Record)

// Observe calls f.
func (f ObserverFunc) Observe(record inspect.Record) { f(record) }

// Review logs a record of this proxy's. A finding is first judged again, with the flags, and learnt from.
func (a *App) Review(record inspect.Record) inspect.Record {
	if found, ok := record.(inspect.Finding); ok {
		verdict := judge.Judge(judge.Facts{Faults: []inspect.Fault{found.Fault()}}, a.Flags)
		a.Learn(verdict.Lessons...)
		record = verdict.Findings[0]
	}
	a.Log.Observe(record)
	return record
}

// Budget returns the proxy's.
func (a *App) Budget() *budget.Budget { return a.config.Budget }

// Resolver returns the proxy's.
func (a *App) Resolver() *dnscheck.Resolver { return a.config.Resolver }

// Roots returns those that the proxy verifies against.
func (a *App) Roots() *x509.CertPool { return a.config.Roots() }

// MayCheck reports whether the flags allow a handshake of our own with target.
func (a *App) MayCheck(target inspect.Target) bool {
	return (a.config.NoProbe == nil || !a.config.NoProbe(target)) && (a.config.AllowTo == nil || a.config.AllowTo(target))
}

// DirectConfig returns that of a proxy which sees hosts as a program does that goes past this one.
func (a *App) DirectConfig(observer proxy.Observer) proxy.Config {
	return proxy.Config{Resolver: a.config.Resolver, Roots: a.config.Roots, TunnelRoots: a.config.TunnelRoots, Observers: []proxy.Observer{observer}}
}

// Observe counts a record in the report and in the metrics.
func (a *App) Observe(record inspect.Record) {
	a.Collector.Observe(record)
	a.Metrics.Observe(record)
}

// Learn lets lessons bear on which hosts are decrypted.
func (a *App) Learn(lessons ...judge.Lesson) {
	if a.Hosts == nil {
		return
	}
	for _, lesson := range lessons {
		a.Hosts.Learn(lesson)
	}
}

func (a *App) keptTunnelled(target inspect.Target) bool {
	return a.Hosts != nil && a.Hosts.NeedsTunnel(target) || a.config.NoProbe != nil && a.config.NoProbe(target)
}

func (a *App) connections() int { return a.Server.Connections() }
