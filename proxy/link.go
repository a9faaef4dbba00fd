package proxy

import (
	"crypto/x509"
	"net"
	"net/http"
	"net/url"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// ServeLink makes the proxy a gateway: it takes protected links on udp, which it closes,
// from the clients that prove one of [Config.LinkKeys]. It returns nil after Shutdown.
func (s *Server) ServeLink(udp *net.UDPConn) error {
	s.gateways.Add(1)
	defer s.gateways.Done()
	s.dialer.Guard.ListenOn(udp.LocalAddr())
	gateway := link.Gateway{Keys: &link.Keyring{Read: s.config.LinkKeys}, Budget: s.memory, Handle: func(r *link.Request) {
		answered := make(chan struct{})
		s.tasks.Go(func() {
			defer close(answered)
			s.serveLinked(r)
		})
		<-answered
	}}
	return gateway.Serve(s.draining, s.ctx, udp)
}

// linkTerms are those of a link's client, whose key is its login. It has no CA of this proxy's.
var linkTerms = Terms{
	LoggedIn: func() bool { return true },
	Decrypt:  func(inspect.Target) (*x509.CertPool, bool) { return nil, false },
}

// serveLinked hands a tunnel of a link to the steps of any other client.
func (s *Server) serveLinked(r *link.Request) {
	c, conn := s.admit(r.From, linkTerms), new(linkedConn)
	c.probe = r.Probe
	c.observe = func(record inspect.Record) { r.Observe(judged(record)) }
	answer := func(refused *refusal) error {
		if refused == nil {
			conn.Conn = r.Accept()
		} else {
			r.Refuse(refused.status, refused.reason, refused.finding)
		}
		return nil
	}
	req := (&http.Request{Method: http.MethodConnect, URL: &url.URL{Host: r.Authority}}).WithContext(s.ctx)
	if r.Plain {
		req.URL.Scheme = "http"
	}
	switch route, refused := s.route(req, c); {
	case refused != nil:
		_ = answer(refused)
		c.done()
	case r.Plain: // Each request on it passes the rules again.
		s.tasks.Go((&clientConn{server: s, client: c, conn: r.Accept()}).serve)
	default:
		s.connect(connectRequest{client: c, route: route, conn: conn, answer: answer})
	}
}

// A linkedConn stands for a tunnel that exists only once it has been accepted.
type linkedConn struct{ net.Conn }

func (c *linkedConn) CloseWrite() error { return socket.CloseWrite(c.Conn) }

func (c *linkedConn) Reset() {
	if c.Conn != nil {
		socket.Reset(c.Conn)
	}
}
