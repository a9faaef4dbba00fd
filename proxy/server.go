package proxy

import (
	"context"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/forward"
	"github.com/tlsmedic/tlsmedic/internal/datapath/intercept"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// deliveryPoll is how often Settle looks at the kernel's queues, which give no signal when they empty.
const deliveryPoll = 10 * time.Millisecond

// A Server is one proxy. Make it with [New], and end it with [Server.Shutdown].
type Server struct {
	config Config
	// draining ends when the proxy takes no more clients, and ctx when it stops waiting for those it has.
	draining, ctx context.Context
	drain, stop   context.CancelFunc
	closed        sync.Once

	// gateways counts the calls of ServeLink, which last until their clients have had every byte.
	clients, gateways task.Counter
	tasks             *task.Group
	events            *queue
	memory            *budget.Budget

	dialer     *dial.Dialer
	prober     *probe.Prober
	diagnoser  *probe.Diagnoser
	steerer    *steer.Steerer
	policy     *intercept.Policy
	relay      *relay.Relay
	tunnels    *tunnel.Tunnels
	pool       *upstream.Pool
	forwarder  *forward.Forwarder
	challenges *challenges
}

// New returns a proxy that is ready to serve.
func New(config Config) *Server { return newServer(config, time.Now) }

// newServer takes the clock by which handshakes and tunnels measure their silences.
func newServer(config Config, now func() time.Time) *Server {
	config = config.withDefaults()
	s := &Server{config: config, memory: config.Budget}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.draining, s.drain = context.WithCancel(s.ctx)
	s.events = newQueue(config.Observers)
	s.tasks = task.NewGroup(s.ctx, s.events.Emit)

	s.dialer = &dial.Dialer{
		TCP: config.Dial, Resolver: config.Resolver, Roots: config.Roots, TunnelRoots: config.TunnelRoots, Guard: dial.NewGuard(config.OwnListeners),
		Budget: s.memory, LinkKeys: config.LinkKeys, RunID: config.RunID, OnCollector: config.OnCollector, Emit: s.events.Emit,
	}
	s.prober = probe.New(probe.Config{Dialer: s.dialer, Tasks: s.tasks, Barred: config.NoProbe, KeyLog: config.KeyLog})
	s.diagnoser = &probe.Diagnoser{Resolver: config.Resolver, Prober: s.prober, Tasks: s.tasks, ObserveOnly: config.ObserveOnly}
	s.challenges = newChallenges(s.diagnoser)
	s.steerer = steer.New(steer.Config{
		Dialer: s.dialer, Prober: s.prober, Diagnoser: s.diagnoser, Tasks: s.tasks, Now: now,
		Resolver: config.Resolver, Reference: config.Reference, AllowPublicFallback: config.AllowPublicFallback, ObserveOnly: config.ObserveOnly,
	})
	s.policy = intercept.New(intercept.Config{
		Signer: config.Signer, TrustsSigner: config.TrustsSigner, Diagnoser: s.diagnoser, Emit: s.events.Emit,
		Listed: func(t inspect.Target) bool { return config.Intercept(t) && !config.NoProbe(t) },
	})
	s.relay = relay.New()
	s.tunnels = tunnel.New(s.relay, s.diagnoser, now)
	s.pool = upstream.NewPool(s.steerer.Open, s.memory)
	s.forwarder = forward.New(forward.Config{
		Open: s.steerer.Open, Pool: s.pool, Diagnoser: s.diagnoser, Budget: s.memory, Tasks: s.tasks, Draining: s.draining,
		FingerprintKey: config.FingerprintKey, Transparent: config.Transparent,
		Healer: resume.NewHealer(resume.Config{
			Diagnoser: s.diagnoser, Budget: s.memory,
			StallTimeout: config.StallTimeout, RetryTime: config.RetryTime, ObserveOnly: config.ObserveOnly, Transparent: config.Transparent,
		}),
	})
	return s
}

// Serve answers clients on listener, which it closes. It returns nil after Shutdown. It may serve several listeners at once.
func (s *Server) Serve(listener net.Listener) error {
	s.dialer.Guard.ListenOn(listener.Addr())
	defer listener.Close()
	defer context.AfterFunc(s.draining, func() { listener.Close() })()
	return s.accept(listener)
}

// Connections returns how many clients are connected.
func (s *Server) Connections() int { return s.clients.Count() }

// Settle is for a caller whose clients have finished. It waits until none is connected or, if some stay,
// until none has had bytes on their way to a server for quiet, and ends those that have said goodbye. Then it waits for
// their diagnoses, and for their records to be observed. If ctx ends first, it returns how many connections still had such bytes.
func (s *Server) Settle(ctx context.Context, quiet time.Duration) (undelivered int) {
	defer s.events.Flush()
	defer s.diagnoser.Wait(ctx)
	defer s.steerer.GiveUp()
	defer s.forwarder.GiveUp()
	defer func() { undelivered = max(undelivered, s.dialer.Deliver(ctx)) }()
	poll := time.NewTicker(deliveryPoll)
	defer poll.Stop()
	for busyAt := time.Now(); ; {
		select {
		case <-s.clients.Zero():
			return 0
		case <-poll.C:
		}
		undelivered = s.relay.Undelivered() + s.forwarder.Undelivered()
		if undelivered > 0 {
			busyAt = time.Now()
		}
		if undelivered == 0 && time.Since(busyAt) >= quiet {
			s.tunnels.GiveUp()
			return 0
		}
		if ctx.Err() != nil {
			return undelivered
		}
	}
}

// A Tunnel is a pair of sockets that [Server.Release] has given up.
type Tunnel struct {
	Client, Server *os.File
	// ToClient and ToServer must be written before any more is relayed.
	ToClient, ToServer []byte
}

// Release stops accepting, and gives open tunnels to adopt, which owns their sockets and may pass them to another process.
// That works on Linux, between bare sockets. Release waits for any other connection while that is busy, or until ctx ends.
func (s *Server) Release(ctx context.Context, adopt func([]Tunnel)) {
	s.drain()
	poll := time.NewTicker(deliveryPoll)
	defer poll.Stop()
	for s.clients.Count() > 0 && ctx.Err() == nil {
		var tunnels []Tunnel
		for _, p := range s.relay.Release() {
			tunnels = append(tunnels, Tunnel{p.Sockets[relay.Client], p.Sockets[relay.Server], p.Backlogs[relay.Client], p.Backlogs[relay.Server]})
		}
		if tunnels != nil {
			adopt(tunnels)
			continue
		}
		s.tunnels.EndIdle(steer.Silence)
		<-poll.C
	}
}

// Shutdown stops accepting, and waits for the clients to finish. When ctx ends
// it resets those that are left, and returns ctx's error. Either way, every
// record has been observed when it returns.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.drain()
	if !s.clients.Wait(ctx) {
		err = ctx.Err()
	}
	s.diagnoser.Wait(ctx)
	s.gateways.Wait(ctx)
	s.closed.Do(func() {
		s.stop()
		<-s.gateways.Zero()
		s.forwarder.Close()
		s.pool.Close()
		<-s.tasks.Zero() // Now no tunnel can start.
		s.relay.Close()
		s.dialer.Close()
		<-s.clients.Zero()
		<-s.tasks.Zero()
	})
	s.events.Flush()
	return err
}
