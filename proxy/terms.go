package proxy

import (
	"context"
	"crypto/x509"
	"net/http"
	"net/url"

	"net/netip"

	"github.com/tlsmedic/tlsmedic/inspect"
)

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
