package link

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

const (
	// findingQueue is how many findings may wait for one client. Further ones stay at the gateway.
	findingQueue = 256
	// leavePoll is how often a gateway looks whether the tunnels of a client that is leaving have ended.
	leavePoll = 2 * time.Millisecond
)

// A Gateway takes links from the clients that prove one of its keys.
type Gateway struct {
	Keys   *Keyring
	Budget *budget.Budget
	// Handle accepts or refuses a CONNECT before it returns.
	Handle func(*Request)
}

// A peer is one client's QUIC connection.
type peer struct {
	conn     *quic.Conn
	findings chan inspect.Finding
	tunnels  atomic.Int64
}

// Serve takes links on socket, which it closes. Once draining ends it takes no
// more, and returns when its clients have left. Once stopped ends it cuts them.
func (g Gateway) Serve(draining, stopped context.Context, socket *net.UDPConn) error {
	defer socket.Close()
	keys, err := g.Keys.current()
	if err != nil {
		return err
	}
	transport, config := newTransport(socket), newConfig()
	defer transport.Close()
	transport.StatelessResetKey, config.MaxIncomingStreams = &keys[0].reset, streamLimit
	listener, err := transport.Listen(gatewayTLS(g.Keys), config)
	if err != nil {
		return err
	}
	var peers sync.WaitGroup
	defer peers.Wait()
	defer listener.Close()
	for {
		conn, err := listener.Accept(draining)
		switch {
		case err == nil:
			peers.Go(func() { g.servePeer(draining, stopped, conn) })
		case draining.Err() != nil:
			return nil
		default:
			return err
		}
	}
}

func (g Gateway) servePeer(draining, stopped context.Context, conn *quic.Conn) {
	hangUp := func() { _ = conn.CloseWithError(noError, "") }
	defer hangUp()
	defer context.AfterFunc(stopped, hangUp)()
	p := &peer{conn: conn, findings: make(chan inspect.Finding, findingQueue)}
	server := http3.Server{
		Logger: slog.New(slog.DiscardHandler), MaxHeaderBytes: headerLimit,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !g.Keys.admits(*r.TLS):
				w.WriteHeader(http.StatusProxyAuthRequired)
			case r.Method == http.MethodConnect:
				g.admit(r.Context(), &Request{
					Authority: r.Host, Plain: r.Header.Get(plainHeader) != "", From: conn.RemoteAddr(),
					Probe: r.Header.Get(probeHeader) != "", peer: p, memory: g.Budget, reply: w,
				})
			case r.Method == http.MethodGet && r.URL.Path == reportPath:
				p.sendReports(draining, w, r.Body)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		}),
	}
	_ = server.ServeQUICConn(conn) // However the client left, its tunnels have noticed.
}

// admit lets Handle answer a CONNECT once there is memory for its tunnel.
func (g Gateway) admit(ctx context.Context, r *Request) {
	if !awaitRoom(ctx, g.Budget) {
		r.Refuse(http.StatusServiceUnavailable, "the gateway has "+noRoom, nil)
		return
	}
	if g.Handle(r); !r.accepted {
		g.Budget.Leave()
	}
}

// sendReports goes on until the client ends its heartbeats, and its tunnels
// have ended: the client waits for that, so as to lose no finding and no byte.
func (p *peer) sendReports(draining context.Context, w http.ResponseWriter, heartbeats io.Reader) {
	send := func(r report) {
		r.Damaged = traceOf(p.conn).damaged.Swap(0)
		if r != (report{}) {
			_ = json.NewEncoder(w).Encode(r) // It fails only if the client has left.
			w.(http.Flusher).Flush()
		}
	}
	leaving := make(chan struct{})
	go func() {
		defer close(leaving)
		_, _ = io.Copy(io.Discard, heartbeats)
		for p.tunnels.Load() > 0 && p.conn.Context().Err() == nil {
			time.Sleep(leavePoll)
		}
	}()
	tick, drain := time.NewTicker(heartbeatPeriod), draining.Done()
	defer tick.Stop()
	for {
		select {
		case found := <-p.findings:
			send(report{Finding: &found})
		case <-tick.C:
			send(report{})
		case <-drain:
			send(report{Draining: true})
			drain = nil
		case <-leaving:
			if len(p.findings) == 0 {
				send(report{})
				return
			}
		}
	}
}

// A Request is a client's CONNECT.
type Request struct {
	// Authority is "host:port", as the client wrote it.
	Authority string
	// Plain says that the tunnel is to end here, and carry plain requests as to any proxy.
	Plain bool
	// Probe says that the tunnel is no client's.
	Probe bool
	From  net.Addr

	peer   *peer
	memory *budget.Budget
	reply  http.ResponseWriter

	mu sync.Mutex
	// held are the findings from before the answer. A refusal brings its own in their place.
	held     []inspect.Finding
	accepted bool
}

// Accept answers 200, and returns the tunnel, which the caller must close.
func (r *Request) Accept() net.Conn {
	r.mu.Lock()
	held := r.held
	r.held, r.accepted = nil, true
	r.mu.Unlock()
	for _, found := range held {
		r.Observe(found)
	}
	r.peer.tunnels.Add(1)
	r.reply.WriteHeader(http.StatusOK)
	r.reply.(http.Flusher).Flush()
	return newTunnel(r.reply.(http3.HTTPStreamer).HTTPStream(), r.peer.conn, r.memory, func(bool) { r.peer.tunnels.Add(-1) })
}

// Refuse answers with a status, its reason, and the finding behind it if there is one.
func (r *Request) Refuse(status int, reason string, found *inspect.Finding) {
	r.reply.WriteHeader(status)
	_ = json.NewEncoder(r.reply).Encode(report{Reason: reason, Finding: found}) // It fails only if the client has left.
}

// Observe passes on a finding about this tunnel that the client cannot make itself. It does not block.
func (r *Request) Observe(record inspect.Record) {
	found, ok := record.(inspect.Finding)
	if !ok || !r.Plain && !LeftToGateway(found.Kind) && found.Outcome != inspect.Healed {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.accepted {
		r.held = append(r.held, found)
		return
	}
	select {
	case r.peer.findings <- found:
	default:
	}
}
