package proxy

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/intercept"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// A connectRequest is a CONNECT that has passed the access rules.
type connectRequest struct {
	client *client
	route  dial.Route
	conn   net.Conn
	// early holds the bytes that came behind the request.
	early []byte
	// answer refuses the request or, with nil, accepts it.
	answer func(*refusal) error
}

// connect serves a CONNECT. It owns the connection, and the client's place in the count.
func (s *Server) connect(r connectRequest) {
	taken := false
	defer func() {
		if !taken {
			socket.Reset(r.conn)
			r.client.done()
		}
	}()
	taken = s.connectSteps(r)
}

// connectSteps reports whether a tunnel or the forwarder has taken the client over.
func (s *Server) connectSteps(r connectRequest) bool {
	began := time.Now()
	decision := s.policy.Consider(r.route, r.client.address, r.client.terms.Decrypt)
	handshake := s.steerer.Begin(decision.Route(), r.conn, r.early)
	defer handshake.Close()
	connect := func() *refusal {
		s.pool.Vacate(r.route.Target)
		err := handshake.Connect(s.ctx)
		if failed, ok := errors.AsType[*probe.Failure](err); ok {
			return s.failed(r.client, failed, time.Since(began))
		}
		return s.forbidden(err)
	}

	// 1. Connect, unless the host is to be decrypted and has verified of late.
	var refused *refusal
	if !decision.Verified() {
		refused = connect()
	}
	if r.answer(refused) != nil || refused != nil {
		return false
	}

	// 2. Read the hello.
	opening := handshake.ReadHello()
	decision.SeeClient(opening)
	if decision.Possible() && !s.makeRoom(r.client) {
		decision.Forgo()
	}
	if decision.Decrypt() {
		return s.decrypt(r, decision)
	}

	// 3. Steer it to a sound server.
	if connect() != nil {
		return false
	}
	server := handshake.Steer(s.ctx, decision.Possible())
	decision.SeeServer(server)

	// 4. Decrypt, or tunnel. Both have shared step 3, so falling back costs nothing.
	if decision.Decrypt() {
		server.Conn.Close()
		return s.decrypt(r, decision)
	}
	server.Undecrypted, server.Barred = decision.Obstacle, decision.Barred()
	s.tunnels.Open(r.conn, opening.Sent, server, r.client.done)
	return true
}

func (s *Server) decrypt(r connectRequest, decision *intercept.Decision) bool {
	decrypted := decision.Answer(s.ctx, r.conn)
	if decrypted != nil {
		s.forwarder.ServeDecrypted(decrypted, r.client.done)
	}
	return decrypted != nil
}

// makeRoom claims the memory to decrypt a client, until it is done.
func (s *Server) makeRoom(c *client) bool {
	if !s.memory.Admit() {
		s.events.Emit(inspect.Notice{Reason: "memory_short", Detail: "a connection was tunnelled, since decrypting it would pass the memory limit"})
		return false
	}
	done := c.done
	c.done = sync.OnceFunc(func() {
		s.memory.Leave()
		done()
	})
	return true
}
