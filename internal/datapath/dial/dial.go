// Package dial opens a connection to one address, or through one parent proxy.
package dial

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// A Dialer is safe for concurrent use.
type Dialer struct {
	// TCP connects to an address.
	TCP func(context.Context, netip.AddrPort) (net.Conn, error)
	// Resolver finds parents, and Roots verifies those that speak TLS.
	Resolver *dnscheck.Resolver
	Roots    func() *x509.CertPool
	// TunnelRoots are those of a route that is Tunnelled.
	TunnelRoots func() *x509.CertPool
	Guard       *Guard
	// Budget bounds the tunnels of links.
	Budget *budget.Budget
	// These three are as in the proxy's Config.
	LinkKeys    func() ([]byte, error)
	RunID       string
	OnCollector func(parent *url.URL)
	// Emit takes the records that belong to no one client.
	Emit func(inspect.Record)

	outages outages
	mu      sync.Mutex
	// proxies has each parent by its URL, and links is nil until a gateway is needed.
	proxies map[proxyKey]*parent.Proxy
	links   *link.Client
}

// A Conn is a connection towards a target.
type Conn struct {
	net.Conn
	// Early holds any bytes of the target's that came with a parent's answer.
	Early []byte
	// ParentLogin is set if the connection ends at a parent, which forwards plain requests.
	ParentLogin *ParentLogin
}

// A ParentLogin logs in the plain requests on one connection to a parent proxy.
type ParentLogin struct {
	// Authorization returns the Proxy-Authorization of the next request, or "".
	Authorization func() string
	// Accepted is told of every reply but a 407.
	Accepted func()
	// Refused explains a 407, and says where the request would pass.
	Refused func(*http.Response) (parent.Retry, error)
}

// Dial connects to an address of the path's target. A parent that resolves names gets none.
func (d *Dialer) Dial(ctx context.Context, path Path, address netip.Addr) (conn Conn, err error) {
	if path.Parent == nil {
		conn.Conn, err = d.TCP(ctx, netip.AddrPortFrom(address, uint16(path.Target.Port)))
		conn.Conn = socket.Lean(conn.Conn)
	} else {
		conn, err = d.through(ctx, path, address)
	}
	if path.Probe { // It may be in more of a hurry than a client.
		return conn, err
	}
	if path.Parent != nil {
		d.outages.note(path.Parent, err)
	}
	if err == nil {
		d.reportFallback(path)
	}
	return conn, err
}

// RootsOf returns what the route's server is verified against.
func (d *Dialer) RootsOf(route Route) *x509.CertPool {
	switch {
	case route.Roots != nil:
		return route.Roots
	case route.Tunnelled:
		return d.TunnelRoots()
	}
	return d.Roots()
}

// DialParent connects to the path's HTTP parent, and says nothing to it.
func (d *Dialer) DialParent(ctx context.Context, path Path) (net.Conn, error) {
	return d.proxy(path).Dial(ctx)
}

// Close ends the protected links, and emits their last records.
func (d *Dialer) Close() {
	if links := d.usedLinks(); links != nil {
		links.Close()
	}
}

// usedLinks returns nil if no tunnel has gone through a gateway.
func (d *Dialer) usedLinks() *link.Client {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.links
}

// Deliver is [link.Client.Deliver].
func (d *Dialer) Deliver(ctx context.Context) (lost int) {
	if links := d.usedLinks(); links != nil {
		return links.Deliver(ctx)
	}
	return 0
}

// SystemTCP leaves Go's keep-alives on, so that a NAT does not forget a quiet tunnel.
// Dialer.DialTCP would bind first, which makes all destinations share one range of local ports.
func SystemTCP(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return socket.Dialer(ctx).DialContext(ctx, "tcp", address.String())
}

// SymptomOf classifies an error of Dial, or of the connection that it returned.
func SymptomOf(err error, connected bool) inspect.Symptom {
	if fromParent, ok := errors.AsType[*parent.Error](err); ok {
		return fromParent.Symptom()
	}
	switch {
	case !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded):
		return inspect.Classify(err)
	case connected:
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	return inspect.Symptom{Cause: inspect.CauseUnreachable}
}

// GatewayFault returns what a gateway found when it failed to connect, if err of Dial is that failure.
func GatewayFault(err error) *inspect.Fault {
	if fromParent, ok := errors.AsType[*parent.Error](err); ok {
		return fromParent.Fault
	}
	return nil
}

// ChallengesOf returns the Proxy-Authenticate fields of a parent, if err of Dial is its demand for a login.
func ChallengesOf(err error) []string {
	if fromParent, ok := errors.AsType[*parent.Error](err); ok {
		return fromParent.Challenges
	}
	return nil
}
