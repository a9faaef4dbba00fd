package dial

import (
	"crypto/x509"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
)

// A Route is where one CONNECT or plain request goes. It is decided once, before anything is dialled.
type Route struct {
	Target inspect.Target
	// Absolute says that the client ended the name with a dot, which keeps it off the search list.
	Absolute bool
	// Plain marks HTTP with no TLS, which a parent forwards and does not tunnel.
	Plain bool
	// Parents lists the ways to the target, at least one, in the order to try them. A nil entry is a direct connection.
	Parents []*url.URL
	// Addresses, if there are any, are where the client was told to connect. They take the place of a look-up.
	Addresses []netip.Addr
	// Anonymous keeps the signed-in user's identity from the parents.
	Anonymous bool
	// Roots are the client's own, which its server is verified against. Nil means the dialer's.
	Roots *x509.CertPool
	// Tunnelled says that the client verifies for itself, so that a verdict on its server serves only to steer and to explain.
	Tunnelled bool
	// Emit takes the records of this client.
	Emit func(inspect.Record)

	// unplanned is why Parents is only a fallback for those that could not be decided.
	unplanned *parent.Error
}

// Name returns the target's name as the resolver and a parent must get it.
func (r Route) Name() string {
	if r.Absolute {
		return r.Target.Host + "."
	}
	return r.Target.Host
}

// LendLogin gives a login to those of the parents that have none. A gateway takes none.
func (r *Route) LendLogin(login *url.Userinfo) {
	r.Parents = slices.Clone(r.Parents)
	for i, proxy := range r.Parents {
		if proxy != nil && proxy.User == nil && proxy.Scheme != link.Scheme {
			r.Parents[i] = &url.URL{Scheme: proxy.Scheme, User: login, Host: proxy.Host}
		}
	}
}

// WithholdLogins takes this proxy's logins out of the route.
func (r *Route) WithholdLogins() {
	r.Anonymous, r.Parents = true, slices.Clone(r.Parents)
	for i, proxy := range r.Parents {
		if proxy != nil {
			r.Parents[i] = &url.URL{Scheme: proxy.Scheme, Host: proxy.Host}
		}
	}
}

// HasLogin reports whether a parent's URL holds a login.
func (r Route) HasLogin() bool {
	return slices.ContainsFunc(r.Parents, func(proxy *url.URL) bool { return proxy != nil && proxy.User != nil })
}

// MayLogIn reports whether a parent could take the route's traffic for this proxy's user's.
func (r Route) MayLogIn() bool {
	return r.HasLogin() || r.UsesLink() || slices.ContainsFunc(r.Parents, func(proxy *url.URL) bool { return proxy != nil }) && parent.SignedIn()
}

// UsesLink reports whether a parent is the gateway of a protected link.
func (r Route) UsesLink() bool {
	return slices.ContainsFunc(r.Parents, func(proxy *url.URL) bool { return proxy != nil && proxy.Scheme == link.Scheme })
}

// Via returns the route by one of its ways.
func (r Route) Via(proxy *url.URL) Path { return Path{Route: r, Parent: proxy} }

// First returns the route by its first way.
func (r Route) First() Path { return r.Via(r.Parents[0]) }

// Key returns what r has in common with the routes that may share its connections.
func (r Route) Key() Key { return r.key(r.Parents...) }

func (r Route) key(parents ...*url.URL) Key {
	var via strings.Builder
	for _, proxy := range parents {
		if proxy != nil {
			via.WriteString(proxy.String())
		}
		via.WriteByte(' ')
	}
	for _, address := range r.Addresses {
		via.WriteString(address.String() + " ")
	}
	return Key{Target: r.Target, absolute: r.Absolute, plain: r.Plain, anonymous: r.Anonymous, tunnelled: r.Tunnelled, roots: r.Roots, via: via.String()}
}

// A Key tells apart routes or paths that may lead to different servers, or verify them differently.
type Key struct {
	Target                                inspect.Target
	absolute, plain, anonymous, tunnelled bool
	roots                                 *x509.CertPool
	via                                   string
}

// A Path is a route by one way: through Parent or, if that is nil, direct.
type Path struct {
	Route
	Parent *url.URL
	// Probe marks a connection that the proxy makes beside its client's own.
	Probe bool
}

// Key returns what p has in common with the paths that may share its verdicts.
func (p Path) Key() Key { return p.key(p.Parent) }

// ResolvesHere reports whether it is this proxy, and not its parent, that turns the target's name into an address.
func (p Path) ResolvesHere() bool {
	return p.Parent == nil || p.Parent.Scheme == "socks5" || p.Parent.Scheme == "socks4"
}

// Describe adds the path to the evidence of a finding, unless that is a gateway's own.
func (p Path) Describe(e *inspect.Evidence) {
	if p.Parent == nil || e.Gateway != "" {
		return
	}
	e.Parent = parent.Target(p.Parent).HostPort()
	if p.Parent.Scheme == link.Scheme {
		e.Gateway = e.Parent
	}
}
