// Package proxy is tlsmedic's data path: an HTTP proxy that records every TLS
// handshake, steers clients past addresses that serve the wrong certificate,
// and heals damaged transfers on the hosts that it is told to intercept.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
)

// The defaults of a [Config].
const (
	DefaultStallTimeout   = 30 * time.Second
	DefaultRetryTime      = 2 * time.Minute
	DefaultMaxConnections = 20000
)

// An Observer receives what the proxy sees, a moment later and in order. One that
// blocks holds up other observers, and at last loses records, but no connection waits for it.
type Observer interface {
	Observe(inspect.Record)
}

// Config says how a [Server] behaves. The zero value tunnels everything, with
// the system's resolver and roots.
type Config struct {
	// Observers each receive every record.
	Observers []Observer

	// Resolver gives the addresses of names. Nil means the system's.
	Resolver *dnscheck.Resolver
	// Reference is a second opinion, asked only after a failure. Nil means none.
	Reference *dnscheck.Resolver
	// AllowPublicFallback lets a name that resolved to a private address move to a public one.
	AllowPublicFallback bool
	// Roots returns the authorities that servers are verified against. It is
	// called once, when first needed. Nil means the system's.
	Roots func() *x509.CertPool
	// TunnelRoots takes their place for a tunnel, whose client verifies for itself. It may hold
	// every root that some client has, since it serves only to steer and to explain. Nil means Roots.
	TunnelRoots func() *x509.CertPool
	// Parents lists the ways to a target in the order to try them. It is asked once for each CONNECT, with the
	// scheme "https", or plain request, with "http". A nil function or entry, or an empty list, is a direct
	// connection. A URL's scheme is http, https, socks4, socks5, socks5h or quic.
	// An error refuses the client or, beside a list, says why that is a fallback.
	// The context holds the listener's address under [http.LocalAddrContextKey].
	Parents func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error)
	// LinkKeys returns the text of the key file of protected links. It is called at each use, so that keys can change.
	LinkKeys func() ([]byte, error)
	// RunID, if not empty, goes to an HTTP parent with each CONNECT, as the header Tlsmedic-Run.
	RunID string
	// OnCollector is called with each parent whose answer says that it takes this run's records. Nil means no call.
	OnCollector func(parent *url.URL)
	// Dial opens a TCP connection to an IP address. Nil means the operating system's way.
	Dial func(ctx context.Context, address netip.AddrPort) (net.Conn, error)

	// Transparent is for clients that do not know of the proxy. A plain request then keeps its
	// Host field, and one for a server that cannot be reached gets a reset and no page.
	Transparent bool
	// ObserveOnly records and diagnoses, but never steers or retries.
	ObserveOnly bool
	// NoProbe picks targets that must see no handshake but the client's. They
	// are never intercepted. Nil means none.
	NoProbe func(inspect.Target) bool
	// Intercept picks the targets to decrypt. Nil means none.
	Intercept func(inspect.Target) bool
	// Signer is the authority, with its Leaf set, that signs for intercepted
	// hosts. While it is nil or expired, every host is tunnelled.
	Signer *tls.Certificate
	// TrustsSigner says whether a client will accept Signer. One that will not is tunnelled. Nil means that all will.
	TrustsSigner func(client netip.Addr, hello inspect.Hello) bool
	// FingerprintKey keys the fingerprints of credentials. Nil means that none are recorded.
	FingerprintKey []byte
	// StallTimeout is how long a body that can be fetched again may be silent. Zero means [DefaultStallTimeout].
	StallTimeout time.Duration
	// RetryTime is how long to keep trying for one clean pass of a transfer. Zero means [DefaultRetryTime].
	RetryTime time.Duration
	// KeyLog receives the secrets of the proxy's own TLS sessions with servers, in NSS key log format. Nil means none.
	KeyLog io.Writer

	// MaxConnections caps client connections. Zero means [DefaultMaxConnections].
	MaxConnections int
	// Budget is the memory that the proxy shares with Local. Nil means one of its own, by the runtime's memory limit.
	Budget *budget.Budget
	// AllowFrom lists the networks of permitted clients. Empty means all.
	AllowFrom []netip.Prefix
	// Authenticate checks a client's Basic credentials. Nil means that none are asked for.
	Authenticate func(user, password string) bool
	// Terms returns those of the client at one end of a new connection. It must not block. Nil serves all alike.
	Terms func(client, listener netip.AddrPort) Terms
	// AllowTo picks the permitted targets. Nil means all.
	AllowTo func(inspect.Target) bool
	// OwnListeners are addresses, beside the proxy's, that clients must not reach through it.
	OwnListeners []netip.AddrPort
	// Local answers the requests that a permitted client addresses to the proxy itself. Nil refuses them.
	Local http.Handler
	// RunObserver returns what takes, in place of Observers, the records of a request that names
	// its run in the header Tlsmedic-Run. With a nil function or result, the header is ignored.
	RunObserver func(id string) Observer
}

func (c Config) withDefaults() Config {
	c.StallTimeout = cmp.Or(c.StallTimeout, DefaultStallTimeout)
	c.RetryTime = cmp.Or(c.RetryTime, DefaultRetryTime)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.Budget = cmp.Or(c.Budget, budget.ForProcess())
	none := func(inspect.Target) bool { return false }
	if c.NoProbe == nil {
		c.NoProbe = none
	}
	if c.Intercept == nil {
		c.Intercept = none
	}
	if c.Resolver == nil {
		c.Resolver = dnscheck.NewResolver(dnscheck.Config{})
	}
	if c.Dial == nil {
		c.Dial = dial.SystemTCP
	}
	if c.Roots == nil {
		c.Roots = func() *x509.CertPool { return nil }
	}
	c.Roots = sync.OnceValue(c.Roots)
	if c.TunnelRoots == nil {
		c.TunnelRoots = c.Roots
	}
	c.TunnelRoots = sync.OnceValue(c.TunnelRoots)
	if c.Terms == nil {
		c.Terms = func(_, _ netip.AddrPort) Terms { return Terms{} }
	}
	return c
}

// Terms say how one client is served. Each function is called only when a decision needs it, and may be nil.
type Terms struct {
	// Stranger reports whether the client must do without this proxy's logins at a parent, and its link.
	Stranger func() bool
	// LoggedIn reports whether it needs no password under [Config.Authenticate].
	LoggedIn func() bool
	// Detour returns how a request differs from others to its target. An error refuses it with that text.
	Detour func(req *http.Request, target inspect.Target) (Detour, error)
	// Decrypt is asked about a target that [Config.Intercept] picks. It reports whether to decrypt this
	// client, and returns the roots that its server must then verify against, or nil for [Config.Roots].
	// Connections are shared between clients that get the same pool.
	Decrypt func(inspect.Target) (*x509.CertPool, bool)
}

// A Detour is a way that a client was told to take, and cannot ask a proxy for.
type Detour struct {
	// Addresses take the place of the target's.
	Addresses []netip.Addr
	// Parents, if not nil, takes the place of [Config.Parents].
	Parents func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error)
}

func (t Terms) withDefaults() Terms {
	no := func() bool { return false }
	if t.Stranger == nil {
		t.Stranger = no
	}
	if t.LoggedIn == nil {
		t.LoggedIn = no
	}
	if t.Detour == nil {
		t.Detour = func(*http.Request, inspect.Target) (Detour, error) { return Detour{}, nil }
	}
	if t.Decrypt == nil {
		t.Decrypt = func(inspect.Target) (*x509.CertPool, bool) { return nil, true }
	}
	return t
}
