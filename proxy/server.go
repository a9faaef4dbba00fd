package proxy

import (
	"cmp"
	"context"
	"crypto/x509"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

const (
	// drainPoll is how often Shutdown looks whether the last client has left.
	drainPoll = 2 * time.Millisecond
	// firstRequestGrace lets a client that is still shaking hands send its request before a drain turns it away.
	firstRequestGrace = 500 * time.Millisecond
)

// A Server is one proxy. Make it with [New], and end it with [Server.Shutdown].
type Server struct {
	config Config
	roots  func() *x509.CertPool
	// ctx ends when Shutdown stops waiting.
	ctx  context.Context
	stop context.CancelFunc

	door      *door
	guard     *guard
	relay     *relay.Relay
	decrypter *decrypter
	probes    *probes
	memory    *memory
	links     upstream.Pool
	uploads   resume.Memory

	clients atomic.Int64 // connections
	working atomic.Int64 // jobs that may yet emit a record
	resting atomic.Int64 // workers that wait on jobs
	jobs    chan func()
	tracing atomic.Int64 // cross-checks under way
	// diagnosing counts the handshakes whose result waits for a probe.
	diagnosing atomic.Int64
	closed     sync.Once
}

// New returns a proxy that is ready to serve.
func New(config Config) *Server {
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.MaxConnections = cmp.Or(config.MaxConnections, DefaultMaxConnections)
	if config.Resolver == nil {
		config.Resolver = dnscheck.NewResolver(dnscheck.Config{})
	}
	if config.Dial == nil {
		config.Dial = dialTCP
	}
	if config.Roots == nil {
		config.Roots = func() *x509.CertPool { return nil }
	}
	s := &Server{
		config: config, jobs: make(chan func()), roots: sync.OnceValue(config.Roots),
		guard: newGuard(config.OwnListeners), relay: relay.New(), probes: newProbes(), memory: newMemory(),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.door, s.decrypter = newDoor(s), newDecrypter(s)
	return s
}

// Serve answers clients on listener, which it closes. It returns nil after Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	s.guard.listenOn(listener.Addr())
	return s.door.serve(listener)
}

// Connections returns how many clients are connected.
func (s *Server) Connections() int { return int(s.clients.Load()) }

// Shutdown stops accepting, and waits for the clients to finish. When ctx ends
// it resets those that are left, and returns ctx's error. Either way, every
// record has been observed when it returns.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.door.drain()
	s.decrypter.http.SetKeepAlivesEnabled(false)
	goAway := time.AfterFunc(firstRequestGrace, func() { _ = s.decrypter.http.Shutdown(s.ctx) }) // The count below tells.
	defer goAway.Stop()
	for s.clients.Load() > 0 && err == nil {
		time.Sleep(drainPoll)
		err = ctx.Err()
	}
	for s.diagnosing.Load() > 0 && ctx.Err() == nil {
		time.Sleep(drainPoll)
	}

	s.closed.Do(func() {
		s.stop()
		s.door.close()
		s.decrypter.close()
		s.awaitWork()
		s.relay.Close()
		s.links.Close()
		s.awaitWork()
	})
	return err
}

func (s *Server) awaitWork() {
	for s.working.Load() > 0 {
		time.Sleep(drainPoll / 4)
	}
}

// admit counts a new client, unless there are too many. Its connection's last owner calls dismiss.
func (s *Server) admit() bool {
	if s.clients.Add(1) > int64(s.config.MaxConnections) {
		s.dismiss()
		return false
	}
	return true
}

func (s *Server) dismiss() { s.clients.Add(-1) }

func (s *Server) emit(record inspect.Record) {
	for _, observer := range s.config.Observers {
		observer.Observe(record)
	}
}

// picks applies an optional filter of the Config, for which nil means none.
func picks(filter func(inspect.Target) bool, target inspect.Target) bool {
	return filter != nil && filter(target)
}
