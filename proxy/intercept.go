package proxy

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// frontLife is how long after a verified handshake with a target its clients are answered without another.
const frontLife = time.Minute

// A front is what was verified of a target, and so what the proxy may offer in its name.
type front struct {
	inspect.Session
	address string
	// askedForHTTP2 says whether Session.ALPN shows if the server speaks it.
	askedForHTTP2 bool
}

func (f front) knows(hello *inspect.Hello) bool {
	return f.askedForHTTP2 || !slices.Contains(hello.ALPN, "h2")
}

// protocol returns the ALPN to answer hello with. It fails if the server would have chosen one that is not HTTP.
func (f front) protocol(hello *inspect.Hello) (alpn string, ok bool) {
	switch {
	case f.ALPN != "" && !isHTTP(f.ALPN):
		return "", false
	case f.ALPN == "h2" && slices.Contains(hello.ALPN, "h2"):
		return "h2", true
	case slices.Contains(hello.ALPN, "http/1.1"):
		return "http/1.1", true
	}
	return "", len(hello.ALPN) == 0
}

func isHTTP(alpn string) bool { return alpn == "h2" || alpn == "http/1.1" }

// wouldDecrypt reports whether clients like the one that spec was shaped after are intercepted.
func (r *route) wouldDecrypt(spec inspect.Probe) bool {
	_, notLiteral := netip.ParseAddr(r.target.Host)
	return spec.Name == r.target.Host && (!spec.NoSNI || notLiteral == nil) &&
		(len(spec.ALPN) == 0 || slices.ContainsFunc(spec.ALPN, isHTTP)) && r.decrypter.wants(r.target)
}

// decryptable reports whether nothing on the client's side stands against interception.
func (c *connection) decryptable() bool {
	return c.hello != nil && c.hello.ECDSA && !c.earlyData && c.wouldDecrypt(c.spec)
}

// verifiedFront returns the front of the chosen leg, if its client is to be intercepted.
func (c *connection) verifiedFront() (front, bool) {
	l := c.leg
	if !c.decryptable() || l.symptom().Cause != "" || l.seen == nil || !l.seen.Usable() {
		return front{}, false
	}
	f := front{l.seen.Session, l.addressText(), l.probe.askedForHTTP2()}
	c.decrypter.fronts.put(c.target, f, frontLife)
	return f, c.canAnswer(f)
}

// canAnswer reports whether the proxy can stand in for f's server to this client.
func (c *connection) canAnswer(f front) bool {
	if !c.decryptable() || !f.knows(c.hello) {
		return false
	}
	_, speaksHTTP := f.protocol(c.hello)
	var err error
	c.leaf, err = c.decrypter.leaves.For(c.target.Host) // It fails for a host outside the CA's constraints.
	return speaksHTTP && err == nil
}

// intercept answers the hello in the server's place, and hands the client to the decrypter.
func (c *connection) intercept(f front) bool {
	alpn, _ := f.protocol(c.hello)
	config := &tls.Config{
		Certificates: []tls.Certificate{*c.leaf}, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true,
		// Tickets add to every handshake, and would save only a signature on a link with no latency.
		SessionTicketsDisabled: true,
	}
	if alpn != "" {
		config.NextProtos = []string{alpn}
	}
	c.arrive()
	secured := tls.Server(tlsconn.NewSocket(c.client, c.sent), config)
	c.client.SetDeadline(time.Now().Add(helloTimeout))
	err := secured.Handshake()
	c.client.SetDeadline(time.Time{})

	record := inspect.Handshake{Time: time.Now(), Target: c.target, Result: inspect.ResultOK, Address: f.address, Intercepted: true, Session: f.Session, Duration: time.Since(c.began)}
	if record.ALPN = alpn; err != nil {
		record.Result = c.refusedBy(inspect.Classify(err))
		c.depart(record.Result == inspect.ResultReset)
		c.emit(record)
		return false
	}
	c.emit(record)
	key := upstream.Key{Target: c.target, HTTP2: alpn == "h2", PostQuantum: c.hello.PostQuantum}
	if s := c.newSession(tlsconn.Over(secured), key, f.address); key.HTTP2 {
		c.decrypter.serve(s)
	} else {
		c.spawn(s.serveInline)
	}
	return true
}
