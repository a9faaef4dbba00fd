package proxy

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A session is a decrypted client connection.
type session struct {
	*tlsconn.Conn
	route     *route
	address   string
	transport *resume.Transport
	// unread holds bytes that one reader of the session has left to the next.
	unread []byte

	sent, received atomic.Int64
	asked          atomic.Bool // the client has sent a request
	forbidden      atomic.Bool // a 403 has been looked into
	unterminated   atomic.Bool // the origin sent no close_notify, so neither do we
	overtaken      atomic.Bool // a reply was ahead of its request
	closing        sync.Once
}

type sessionKey struct{}

func sessionOf(req *http.Request) *session { return req.Context().Value(sessionKey{}).(*session) }

func (c *connection) newSession(conn *tlsconn.Conn, key upstream.Key, address string) *session {
	return &session{Conn: conn, route: c.route, address: address, transport: c.newTransport(c.lease(key))}
}

// serve forwards one request. Whatever goes wrong, the client gets a broken
// connection or stream: a clean close could pass for the end of a body, and a 502 invites a second POST.
func (s *session) serve(w http.ResponseWriter, req *http.Request) {
	r := s.route
	r.working.Add(1)
	defer r.working.Add(-1)
	defer func() {
		if cause := recover(); cause != nil {
			if r.notePanic(cause); req.ProtoMajor == 1 {
				relay.Reset(s.Conn)
			}
			panic(http.ErrAbortHandler)
		}
	}()
	s.noteRequest(req)

	reply := &reply{ResponseWriter: w, session: s, upload: watchUpload(w, req)}
	forward := httputil.ReverseProxy{
		Rewrite: func(call *httputil.ProxyRequest) {
			if rewrite(call, r.target); reply.upload != nil {
				call.Out.Body = reply.upload
			}
		},
		Transport: s.transport, ModifyResponse: reply.prepare, BufferPool: reply, ErrorLog: r.decrypter.http.ErrorLog,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	forward.ServeHTTP(reply, req)
	if reply.body != nil {
		s.noteReply(reply.status, reply.body)
	}
}

// noteRequest records the request's credentials.
func (s *session) noteRequest(req *http.Request) {
	r := s.route
	if !s.asked.Swap(true) {
		r.noteAsking()
	}
	if r.config.FingerprintKey == nil {
		return
	}
	credentials := credential.Presented(r.config.FingerprintKey, req)
	if minted := credential.Minting(r.target.Host, req); minted != "" {
		credentials = append(credentials, inspect.Credential{Minted: minted})
	}
	for _, c := range credentials {
		c.Time, c.Target = time.Now(), r.target
		r.emit(c)
	}
}

func (s *session) noteReply(status int, body *resume.Body) {
	if body.Unterminated() {
		s.unterminated.Store(true)
	}
	if status != http.StatusForbidden || s.forbidden.Swap(true) {
		return
	}
	r := s.route
	if address, err := netip.ParseAddr(body.Address()); err == nil {
		r.spawn(func() {
			resolver := r.config.Resolver
			if found, ok := dnscheck.PublicPath(resolver.Trace(r.ctx, resolver.Lookup(r.ctx, r.target.Host)), address); ok {
				r.report(found)
			}
		})
	}
}

func (s *session) Read(p []byte) (int, error) {
	if len(s.unread) > 0 {
		n := copy(p, s.unread)
		s.unread = s.unread[n:]
		return n, nil
	}
	n, err := s.Conn.Read(p)
	s.sent.Add(int64(n))
	return n, err
}

func (s *session) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.received.Add(int64(n))
	return n, err
}

func (s *session) Close() error {
	err := net.ErrClosed
	s.closing.Do(func() { err = s.end() })
	return err
}

func (s *session) end() (err error) {
	r := s.route
	defer r.dismiss()
	switch {
	case r.ctx.Err() != nil:
		relay.Reset(s.Conn)
	case s.unterminated.Load():
		err = s.NetConn().Close()
	case s.overtaken.Load():
		err = s.CloseWrite()
		dropLeftovers(r.ctx, s.NetConn())
		s.NetConn().Close()
	default:
		err = s.Conn.Close()
	}
	s.transport.Lease.Close()
	r.depart(s.sent.Load() == 0 && time.Since(r.began) < silence)
	r.emit(inspect.Transfer{Time: time.Now(), Target: r.target, Address: s.address, Intercepted: true, Sent: s.sent.Load(), Received: s.received.Load()})
	return err
}
