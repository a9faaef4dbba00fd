// Package app assembles a proxy from the user's settings: its CA, its keys, and
// the observers that "run" and "serve" both have.
package app

import (
	"slices"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/hostmemory"
	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/collect"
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
	// Roots are those of --ca-file, which a server may verify against for any client.
	Roots trust.Roots
	// SharesLogin lets every client that may use the proxy use its login at a parent, and its link.
	SharesLogin bool
	Version     string
	Log         *logging.Log
}

// An App is a proxy and its counts. Make it with [New], then call [App.Start], and [App.Close] at the end.
type App struct {
	// Config may be added to until Start.
	Config proxy.Config
	// Authority is nil when nothing is intercepted.
	Authority *provision.CA
	// KeyErr says why credentials are not fingerprinted. The proxy works without that.
	KeyErr error

	// Run says who and where this process is.
	Run report.Run

	Log       *logging.Log
	Collector *collect.Collector
	Metrics   *metrics.Metrics
	// Server is set by Start.
	Server *proxy.Server

	// Hosts is nil when nothing is intercepted.
	Hosts *hostmemory.Memory
	// Clients may be added to until Start.
	Clients *Clients
}

// New assembles a proxy. It calls authority only if something is to be intercepted.
func New(s Settings, authority func(provision.Settings) (*provision.CA, error)) (*App, error) {
	a := &App{Config: s.Proxy, Log: s.Log, Run: identify(s.Labels)}
	a.Log.SetRun(a.Run)
	a.Config.Observers = []proxy.Observer{s.Log}
	a.Clients = newClients(s)
	a.Config.Terms = a.Clients.terms
	if s.Intercept.Enabled() {
		s.Trust.Scope, s.Trust.StateDir = s.Intercept.Scope(), s.StateDir
		var err error
		if a.Authority, err = authority(s.Trust); err != nil {
			return nil, err
		}
		a.intercept(s)
	}
	a.Collector = collect.New(collect.Options{MaxHosts: s.MaxHosts, KeyID: credential.KeyID(a.Config.FingerprintKey)})
	a.Collector.SetRun(a.Run)
	a.Metrics = metrics.New(metrics.Options{MaxHosts: s.MaxHosts, Version: s.Version, Agent: a.Run.Who(), Connections: a.connections})
	return a, nil
}

// intercept gives the proxy what it needs to decrypt, and the rule for when to.
func (a *App) intercept(s Settings) {
	a.Config.Signer, a.Config.TrustsSigner = a.Authority.Signer, a.Authority.TrustedBy
	a.Config.FingerprintKey, a.KeyErr = credential.LoadKey(s.StateDir, s.KeyPhrase)
	a.Hosts = hostmemory.Open(hostmemory.Options{Dir: s.StateDir, LearnDamage: s.Intercept.Auto, Failed: func(err error) {
		s.Log.Warn("what was learned of hosts will be lost on exit; give --state-dir a folder that you can write to", zap.Error(err))
	}})
	a.Config.Observers = append(a.Config.Observers, a.Hosts)
	a.Clients.decryptWith(a.Authority.Root, a.Hosts)
	a.Config.Intercept = func(target inspect.Target) bool { return a.Clients.Ground(target) != config.NoGround }
}

// Close saves what was learned, and gives up the CA. Call it after Server.Shutdown.
func (a *App) Close() {
	if a.Authority == nil {
		return
	}
	a.Hosts.Close()
	if err := a.Authority.Close(); err != nil {
		a.Log.Warn(err.Error())
	}
}

// Start makes the server.
//
// Records go to the log and to observers. They are counted only once they reach
// [App.Observe], so that "run" can first learn what a fault did to its command.
func (a *App) Start(observers ...proxy.Observer) *proxy.Server {
	a.Config.Observers = slices.Concat(a.Config.Observers, observers)
	a.Server = proxy.New(a.Config)
	return a.Server
}

// Observe counts a record in the report and in the metrics.
func (a *App) Observe(record inspect.Record) {
	a.Collector.Observe(record)
	a.Metrics.Observe(record)
}

// Learn lets a record that did not come from the proxy bear on which hosts are decrypted.
func (a *App) Learn(record inspect.Record) {
	if a.Hosts != nil {
		a.Hosts.Observe(record)
	}
}

// NeedsTunnel reports whether target is kept from being decrypted, because that has lately failed a client.
func (a *App) NeedsTunnel(target inspect.Target) bool {
	return a.Hosts != nil && a.Hosts.NeedsTunnel(target)
}

func (a *App) connections() int { return a.Server.Connections() }
