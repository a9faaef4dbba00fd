package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// A connection is one CONNECT, from the request until the relay or the decrypter takes the client over.
type connection struct {
	*route
	client net.Conn
	// sent holds what the client has sent since the request, and hello what that says, if it is one.
	sent      []byte
	hello     *inspect.Hello
	earlyData bool
	// spec shapes a probe after the hello, and leaf answers it if the host is intercepted.
	spec inspect.Probe
	leaf *tls.Certificate
	// greeted is when the hello went to the first leg, and leg is the best one so far.
	greeted time.Time
	leg     *leg
	// mistrust says that the first leg had a wrong or expired certificate.
	mistrust bool
	// culprits are the legs at fault, if a search has failed.
	culprits []*leg

	// waiting guards the client's read deadline, which the leg's listener cuts short.
	waiting   sync.Mutex
	helloOver bool
}

// connect serves a CONNECT. It owns client, and the client's place in the count.
func (s *Server) connect(client net.Conn, early []byte, target inspect.Target) {
	c := &connection{route: s.newRoute("https", target), client: client, sent: early}
	handedOver := false
	interrupt := context.AfterFunc(s.ctx, func() { relay.Reset(client) })
	defer func() {
		interrupt()
		if s.notePanic(recover()); !handedOver {
			relay.Reset(client)
			if c.leg != nil {
				c.leg.close()
			}
			s.dismiss()
		}
	}()
	handedOver = c.serve()
}

// serve reports whether it has handed the client over.
func (c *connection) serve() bool {
	// With a fresh verdict, a host that is intercepted needs no connection yet.
	front, known := c.decrypter.frontOf(c.target)
	if !known {
		if refused := c.reach(); refused != nil {
			refused.send(c.client)
			return false
		}
	}
	if _, err := io.WriteString(c.client, established); err != nil {
		return false
	}
	c.readHello()
	if known && c.canAnswer(front) {
		return c.intercept(front)
	}

	if c.restraint == inspect.ObstacleOtherSNI && c.leg != nil && c.leg.answer != c.answer {
		c.leg.close() // The address was a lesson from other clients, and this one must not be steered.
		c.leg = nil
	}
	if c.leg == nil {
		if c.reach() != nil {
			return false
		}
		c.leg.listen(func() {})
	}
	if c.hello == nil {
		_, _ = c.leg.conn.Write(c.sent) // The relay meets the same error.
		return c.tunnel()
	}
	c.steer()
	if front, ok := c.verifiedFront(); ok {
		c.leg.close()
		return c.intercept(front)
	}
	return c.tunnel()
}

// reach connects the first leg, or records why it could not.
func (c *connection) reach() *refusal {
	var err error
	c.leg, err = c.open(c.ctx, c.prepareProbe)
	if failed, ok := errors.AsType[*failure](err); ok && c.ctx.Err() == nil {
		c.emit(inspect.Handshake{Time: time.Now(), Target: c.target, Result: failed.result, Address: failed.finding.Evidence.Address, Duration: time.Since(c.began)})
		return refusalFor(c.report(failed.finding))
	} else if ok {
		return refusalFor(failed.finding)
	}
	refused, _ := errors.AsType[*refusal](err)
	return refused
}
