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
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial/parent"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A parent's addresses share parentBudget, and each gets at least leastShare.
const (
	parentBudget = 8 * time.Second
	leastShare   = 2 * time.Second
)

// A Dialer is safe for concurrent use.
type Dialer struct {
	// TCP connects to an address.
	TCP func(context.Context, netip.AddrPort) (net.Conn, error)
	// Resolver finds parents, and Roots verifies those that speak TLS.
	Resolver *dnscheck.Resolver
	Roots    func() *x509.CertPool
	Guard    *Guard
	// Parents lists the ways to a target. Nil means direct.
	Parents func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error)
	// These three are as in the proxy's Config.
	LinkKeys    func() ([]byte, error)
	RunID       string
	OnCollector func(parent *url.URL)
	// Emit takes the records that belong to no one client.
	Emit func(inspect.Record)
}

var direct = []*url.URL{nil}

// Plan decides the route's parents.
func (d *Dialer) Plan(ctx context.Context, route *Route) error {
	route.Parents = direct
	if d.Parents == nil {
		return nil
	}
	scheme := "https"
	if route.Plain {
		scheme = "http"
	}
	parents, err := d.Parents(ctx, scheme, route.Target)
	if len(parents) == 0 {
		return err
	}
	route.Parents = parents
	return nil
}

// A Conn is a connection towards a target.
type Conn struct {
	net.Conn
	// Early holds any bytes of the target's that came with a parent's answer.
	Early []byte
	// Forwarder is set if the connection ends at a parent, which forwards plain requests.
	Forwarder *Forwarder
}

// A Forwarder is a parent proxy, as the plain requests on one connection to it must address it.
type Forwarder struct {
	// Authorization returns the Proxy-Authorization of the next request, or "".
	Authorization func() string
	// Refused explains a 407. Again says that the request would pass on a new connection.
	Refused func(*http.Response) (again bool, err error)
}

// Dial connects to an address of the path's target or, ignoring the address, through its parent.
func (d *Dialer) Dial(ctx context.Context, path Path, address netip.Addr) (Conn, error) {
	if path.Parent == nil {
		conn, err := d.TCP(ctx, netip.AddrPortFrom(address, uint16(path.Target.Port)))
		return Conn{Conn: socket.Lean(conn)}, err
	}
	toParent, err := d.dialParent(ctx, path.Parent)
	if err != nil {
		return Conn{}, &parent.Error{Cause: inspect.CauseParentUnreachable, Detail: sanitize.Error(err)}
	}
	conn, err := d.through(ctx, toParent, path)
	if err != nil {
		toParent.Close()
		return Conn{}, err
	}
	return conn, nil
}

func (d *Dialer) through(ctx context.Context, toParent net.Conn, path Path) (conn Conn, err error) {
	var roots *x509.CertPool
	if path.Parent.Scheme == "https" {
		roots = d.Roots()
	}
	if !path.Plain {
		authority := inspect.Target{Host: path.Name(), Port: path.Target.Port}.HostPort()
		conn.Conn, conn.Early, err = parent.Connect(ctx, toParent, path.Parent, authority, roots)
		return conn, err
	}
	conn.Forwarder = &Forwarder{
		Authorization: func() string { return parent.Authorization(path.Parent) },
		Refused:       func(reply *http.Response) (bool, error) { return false, parent.Refusal(reply, path.Parent) },
	}
	conn.Conn, err = parent.Secure(ctx, toParent, path.Parent, roots)
	return conn, err
}

func (d *Dialer) dialParent(ctx context.Context, proxy *url.URL) (conn net.Conn, err error) {
	where := parent.Target(proxy)
	addresses := d.Resolver.Lookup(ctx, where.Host).Addresses
	err = errors.New("its name has no address")
	for _, address := range addresses {
		to := netip.AddrPortFrom(address, uint16(where.Port))
		if d.Guard.rules.Load().isOwn(to) {
			return nil, errors.New("it is this very proxy")
		}
		share, cancel := context.WithTimeout(ctx, max(leastShare, parentBudget/time.Duration(len(addresses))))
		conn, err = d.TCP(share, to)
		cancel()
		if err == nil {
			return socket.Lean(conn), nil
		}
	}
	return nil, err
}

// Close ends what the dialer keeps open between connections.
func (*Dialer) Close() {}

// SystemTCP leaves Go's keep-alives on, so that a NAT does not forget a quiet tunnel.
// Dialer.DialTCP would bind first, which makes all destinations share one range of local ports.
func SystemTCP(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}

// SymptomOf classifies an error of Dial, or of the connection that it returned.
func SymptomOf(err error, connected bool) inspect.Symptom {
	if fromParent, ok := errors.AsType[*parent.Error](err); ok {
		return inspect.Symptom{Cause: fromParent.Cause, Detail: fromParent.Detail}
	}
	switch {
	case !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded):
		return inspect.Classify(err)
	case connected:
		return inspect.Symptom{Cause: inspect.CauseSilent}
	}
	return inspect.Symptom{Cause: inspect.CauseUnreachable}
}
