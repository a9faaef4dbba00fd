// Package serve runs the proxy as a service, with its history, metrics and admin listener.
package serve

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/internal/app/admin"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/report/collect"
	"github.com/tlsmedic/tlsmedic/internal/report/history"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/metrics"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// The admin listener's limits keep a slow or idle client from holding a descriptor.
const (
	adminReadTimeout  = 10 * time.Second
	adminWriteTimeout = time.Minute
	adminIdleTimeout  = 2 * time.Minute
	adminHeaderLimit  = 64 << 10
)

// A Service says what to run.
type Service struct {
	// Proxy lacks only its CA, its fingerprint key, its own listeners and the observers that are made here.
	Proxy proxy.Config
	// Scope is what Proxy.Intercept picks.
	Scope    ca.Scope
	StateDir string
	// KeyPhrase, if not empty, stands for the fingerprint key.
	KeyPhrase string

	// Listener and Admin are closed by Run. Admin may be nil.
	Listener, Admin net.Listener
	AdminHosts      []string
	DrainTimeout    time.Duration

	MaxHosts int
	Version  string
	Log      *zap.Logger
	// Settings are added to the log's first line.
	Settings []zap.Field
}

// Run serves until a signal arrives, and then drains. A second signal cuts that short.
func (s Service) Run(signals <-chan os.Signal) error {
	defer s.Listener.Close()
	config := s.Proxy
	if s.Admin != nil {
		defer s.Admin.Close()
		config.OwnListeners = append(config.OwnListeners, AddressOf(s.Admin))
	}
	if err := s.prepareInterception(&config); err != nil {
		return err
	}

	loadRoots(&config)

	var server *proxy.Server
	counts := metrics.New(metrics.Options{MaxHosts: s.MaxHosts, Version: s.Version, Connections: func() int { return server.Connections() }})
	collector := collect.New(collect.Options{MaxHosts: s.MaxHosts, KeyID: credential.KeyID(config.FingerprintKey)})
	events := history.Open(s.StateDir, s.historyFailed)
	defer events.Close()
	config.Observers = append(slices.Clone(config.Observers), counts, collector, events)
	server = proxy.New(config)

	var draining atomic.Bool
	stopAdmin := s.serveAdmin(admin.Handler(admin.Config{
		Metrics: counts.Handler(),
		Report:  collector.Report,
		Ready:   func() bool { return !draining.Load() },
		Hosts:   s.AdminHosts,
	}))
	defer stopAdmin()

	served := make(chan error, 1)
	go func() { served <- server.Serve(s.Listener) }()
	s.announce(config)
	var err error
	select {
	case err = <-served:
	case <-signals:
	}
	draining.Store(true)
	s.drain(server, signals)
	return err
}

// loadRoots reads the roots now. Read later, they would hold up the first
// client, and be lost for good if descriptors had run out just then.
func loadRoots(config *proxy.Config) {
	if config.Roots == nil {
		return
	}
	roots := config.Roots()
	config.Roots = func() *x509.CertPool { return roots }
	debug.FreeOSMemory() // An idle daemon would keep the garbage of parsing them.
}

func (s Service) prepareInterception(config *proxy.Config) error {
	if config.Intercept == nil {
		return nil
	}
	authority, made, err := ca.Open(s.StateDir, s.Scope, time.Now())
	if err != nil {
		return fmt.Errorf("cannot keep a CA: %w; give --state-dir a folder that you can write to", err)
	}
	config.Signer = authority.Signer
	if made != "" {
		s.Log.Warn(`made a new CA, which clients must trust; run "tlsmedic env" again`, zap.String("why", made), zap.String("ca", s.rootPath()))
	}
	if config.FingerprintKey, err = credential.LoadKey(s.StateDir, s.KeyPhrase); err != nil {
		config.FingerprintKey = nil
		s.Log.Warn("credentials will not be fingerprinted", zap.Error(err))
	}
	return nil
}

func (s Service) rootPath() string { return filepath.Join(s.StateDir, ca.RootFile) }

func (s Service) historyFailed(err error) {
	s.Log.Warn("history is not being kept, and proxying goes on; give --state-dir a folder that you can write to", zap.Error(err))
}

func (s Service) serveAdmin(handler http.Handler) (stop func()) {
	if s.Admin == nil {
		return func() {}
	}
	errorLog, _ := zap.NewStdLogAt(s.Log, zap.DebugLevel) // fails only for an unknown level
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    adminReadTimeout,
		WriteTimeout:   adminWriteTimeout,
		IdleTimeout:    adminIdleTimeout,
		MaxHeaderBytes: adminHeaderLimit,
		ErrorLog:       errorLog,
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(s.Admin) // the proxy goes on without it, and the health probe tells
	}()
	return func() {
		server.Close()
		<-stopped
	}
}

func (s Service) announce(config proxy.Config) {
	fields := []zap.Field{zap.String("proxy", "http://"+s.Listener.Addr().String())}
	if s.Admin != nil {
		fields = append(fields, zap.String("admin", "http://"+s.Admin.Addr().String()))
	}
	if config.Signer != nil {
		fields = append(fields, zap.String("ca", s.rootPath()))
	}
	s.Log.Info("ready", slices.Concat(fields, s.Settings, []zap.Field{zap.String("version", s.Version)})...)
}

func (s Service) drain(server *proxy.Server, signals <-chan os.Signal) {
	s.Log.Info("draining; a second signal stops at once", zap.Int("connections", server.Connections()), zap.Duration("timeout", s.DrainTimeout))
	ctx, cancel := context.WithTimeout(context.Background(), s.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	if server.Shutdown(ctx) != nil {
		s.Log.Warn("stopped, and cut the connections that were still open")
		return
	}
	s.Log.Info("stopped")
}
