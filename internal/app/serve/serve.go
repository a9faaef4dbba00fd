// Package serve runs the proxy as a service, with its history, metrics and admin listener.
package serve

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/history"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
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
	app.Settings

	// Listener and Admin are closed by Run. Admin may be nil.
	Listener, Admin net.Listener
	AdminHosts      []string
	PageFrom        []netip.Prefix
	DrainTimeout    time.Duration
	// ReportTo, if not nil, is a further collector that gets each run.
	ReportTo *url.URL
	// Link, if not nil, takes protected links. Run closes it.
	Link *net.UDPConn
	// Upstream describes the parent proxy, for the log.
	Upstream string
	// Way is what "env" must know of it.
	Way environ.Way
}

// Run serves until a signal arrives or ctx ends, and then drains. A further signal cuts that short.
func (s Service) Run(ctx context.Context, signals <-chan os.Signal) error {
	defer s.Listener.Close()
	if s.Admin != nil {
		defer s.Admin.Close()
		s.Proxy.OwnListeners = append(s.Proxy.OwnListeners, AddressOf(s.Admin))
	}
	loadRoots(&s.Proxy)
	a, err := app.New(s.Settings, s.openAuthority)
	if err != nil {
		return err
	}
	defer a.Close()
	withdraw := s.register()
	defer withdraw()
	if a.KeyErr != nil {
		s.Log.Warn("credentials will not be fingerprinted", zap.Error(a.KeyErr))
	}
	events := history.Open(s.StateDir, s.historyFailed)
	defer events.Close()
	events.SetRun(a.Run)
	onward := newOnward(a, s.ReportTo)
	defer onward.wait()
	receiver, role := collectRuns(a, events, onward)
	defer receiver.Close()
	server, served := a.Start(role), make(chan error, 1)
	go func() { served <- server.Serve(s.Listener) }()

	var draining atomic.Bool
	stopAdmin := s.serveAdmin(AdminHandler(Admin{
		Metrics:  a.Metrics.Handler(),
		Report:   a.Collector.Report,
		History:  events.Windows(report.CollectorOptions{MaxHosts: s.MaxHosts}).Report,
		Proxy:    "http://" + s.Listener.Addr().String(),
		Ready:    func() bool { return !draining.Load() },
		Hosts:    s.AdminHosts,
		PageFrom: s.PageFrom,
	}))
	defer stopAdmin()

	linked := s.serveLink(server)
	s.announce()
	select {
	case err = <-served:
	case err = <-linked:
	case <-signals:
	case <-ctx.Done():
	}
	draining.Store(true)
	s.drain(server, signals)
	return err
}

// loadRoots reads the roots now. Read later, they would hold up the first
// client, and be lost for good if descriptors had run out just then.
func loadRoots(config *proxy.Config) {
	for _, load := range []*func() *x509.CertPool{&config.Roots, &config.TunnelRoots} {
		if *load != nil {
			roots := (*load)()
			*load = func() *x509.CertPool { return roots }
		}
	}
	debug.FreeOSMemory() // An idle daemon would keep the garbage of parsing them.
}

// openAuthority returns the CA in the state folder, which outlasts the process.
func (s Service) openAuthority(settings provision.Settings) (*provision.CA, error) {
	authority, err := provision.ForServe(settings)
	if err != nil {
		return nil, fmt.Errorf("cannot keep a CA: %w; --state-dir must be a folder that only you can write to", err)
	}
	for _, note := range authority.Notes {
		s.Log.Warn(note)
	}
	return authority, nil
}

// register lets "env" find this daemon.
func (s Service) register() (withdraw func()) {
	self := environ.Daemon{Proxy: AddressOf(s.Listener), Started: time.Now(), AssumeTrusted: s.Trust.AssumeTrusted, Way: s.Way, Decrypts: environ.DecryptsNothing}
	if len(s.Intercept.Hosts) > 0 {
		self.Decrypts = environ.DecryptsHosts
	} else if s.Intercept.AnyHost() {
		self.Decrypts = environ.DecryptsAuto
	}
	if s.Admin != nil {
		self.Admin = AddressOf(s.Admin)
	}
	withdraw, _ = environ.Announce(s.StateDir, self) // The history warns of a folder that cannot be written.
	return withdraw
}

func (s Service) historyFailed(err error) {
	s.Log.Warn("history is not being kept, and proxying goes on; give --state-dir a folder that you can write to", zap.Error(err))
}

func (s Service) serveAdmin(handler http.Handler) (stop func()) {
	if s.Admin == nil {
		return func() {}
	}
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    adminReadTimeout,
		WriteTimeout:   adminWriteTimeout,
		IdleTimeout:    adminIdleTimeout,
		MaxHeaderBytes: adminHeaderLimit,
		ErrorLog:       s.Log.ForLibrary(),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(s.Admin) // The proxy goes on without it, and the health probe tells.
	}()
	return func() {
		server.Close()
		<-stopped
	}
}

func (s Service) announce() {
	fields := []zap.Field{zap.String("proxy", "http://"+s.Listener.Addr().String())}
	if s.Admin != nil {
		fields = append(fields, zap.String("admin", "http://"+s.Admin.Addr().String()))
	}
	if s.Intercept.Enabled() {
		fields = append(fields, zap.String("ca", filepath.Join(s.StateDir, ca.RootFile)))
	}
	s.Log.Info("ready", append(fields, zap.String("upstream", s.Upstream), zap.String("version", s.Version))...)
}
