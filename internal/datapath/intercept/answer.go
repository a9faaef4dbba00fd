package intercept

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

// handshakeTimeout is as long as Terraform gives one.
const handshakeTimeout = 10 * time.Second

// A Client is a decrypted client connection. Its methods tell the policy how that fared.
type Client struct {
	Conn *tlswire.Conn
	// Path and Address are those by which the server was verified.
	Path    dial.Path
	Address netip.Addr
	// ALPN is what was agreed with the client, and Offer what to ask of the server.
	ALPN  string
	Offer steer.Offer

	policy  *Policy
	program program
	began   time.Time
}

// Answer completes the client's handshake, and records it. It returns nil if that fails, and never closes the client.
// The proxy has given up on its clients if ctx has ended.
func (d *Decision) Answer(ctx context.Context, client net.Conn) *Client {
	hello, origin := d.opening.Hello, d.origin
	alpn, _ := origin.protocol(hello)
	config := &tls.Config{
		Certificates: []tls.Certificate{*d.leaf}, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true,
		// Tickets add to every handshake, and would save only a signature on a link with no latency.
		SessionTicketsDisabled: true,
	}
	if alpn != "" {
		config.NextProtos = []string{alpn}
	}
	secured := tls.Server(tlswire.NewSocket(client, d.opening.Sent), config)
	c := &Client{
		Conn: tlswire.Over(secured), Path: d.route.Via(origin.path.Parent), Address: origin.address,
		ALPN: alpn, Offer: steer.Offer{HTTP2: alpn == "h2", PostQuantum: hello.PostQuantum, OnlyTLS13: hello.OnlyTLS13},
		policy: d.policy, program: d.program, began: d.began,
	}
	c.arrive()
	client.SetDeadline(time.Now().Add(handshakeTimeout))
	err := secured.Handshake()
	client.SetDeadline(time.Time{})

	record := inspect.Handshake{
		Time: time.Now(), Target: d.route.Target, Result: inspect.ResultOK, Address: probe.AddressText(origin.address),
		Intercepted: true, Session: origin.session, Duration: time.Since(d.began),
	}
	record.ALPN = alpn
	if err == nil {
		d.route.Emit(record)
		return c
	}
	record.Result = inspect.ResultReset
	if ctx.Err() == nil {
		record.Result = c.refusedBy(inspect.Classify(err))
	}
	c.depart(record.Result == inspect.ResultReset && ctx.Err() == nil)
	d.route.Emit(record)
	return nil
}

// NeedsTunnel has the host tunnelled for a while, since its server cannot be served in a client's place.
func (c *Client) NeedsTunnel() { c.policy.bypassed.Put(c.Path.Target, struct{}{}, bypassLife) }

// Unreachable has the server verified again for the next client, which then sees any fault for itself.
func (c *Client) Unreachable() { c.policy.origins.Delete(c.Path.Route.Key()) }
