package parent

import (
	"context"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// IsSOCKS reports whether a parent speaks SOCKS, and so tunnels plain HTTP too.
func IsSOCKS(parent *url.URL) bool { return strings.HasPrefix(parent.Scheme, "socks") }

// dialled gives package proxy a connection that is open already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (p *Proxy) connectSOCKS(ctx context.Context, target string) (net.Conn, error) {
	conn, err := p.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(p.url.Scheme, "socks4") {
		return p.connectSOCKS4(ctx, conn, target)
	}
	var login *proxy.Auth
	if user := p.url.User; Authorization(p.url) != "" {
		password, _ := user.Password()
		login = &proxy.Auth{User: user.Username(), Password: password}
	}
	socks, _ := proxy.SOCKS5("tcp", p.url.Host, login, dialled{conn}) // It never fails.
	// It reads no byte too many, so conn is the tunnel.
	err = (&Conn{Conn: conn}).within(ctx, func() error {
		_, err := socks.Dial("tcp", target)
		return err
	})
	if err != nil {
		conn.Close()
		return nil, socksFailure(ctx, err, login != nil)
	}
	return conn, nil
}

// socksFailure goes by text, since the library's errors have no types.
func socksFailure(ctx context.Context, err error, hasLogin bool) *Error {
	text := err.Error()
	_, reason, refused := strings.Cut(text, "unknown error ")
	noMethod := strings.Contains(text, "no acceptable authentication methods")
	switch {
	case refused && strings.Contains(reason, "not allowed"):
		return &Error{Cause: inspect.CauseParentRefused, Detail: "SOCKS: " + reason}
	case refused: // Like a 5xx of HTTP, this says that the parent could not get there.
		return &Error{Cause: inspect.CauseParentRefused, Reason: inspect.ReasonParentCannotReach, Detail: "SOCKS: " + reason}
	case strings.Contains(text, "username/password"):
		return &Error{Cause: inspect.CauseParentBadLogin, Detail: "SOCKS"}
	case noMethod && !hasLogin:
		return &Error{Cause: inspect.CauseParentWantsLogin, Detail: "SOCKS"}
	case noMethod:
		return &Error{Cause: inspect.CauseParentScheme, Detail: "a SOCKS method other than a password"}
	case strings.Contains(text, "unexpected protocol version"):
		return &Error{Cause: inspect.CauseParentUnreachable, Detail: "the reply is not SOCKS5; check the proxy's scheme and port"}
	}
	return unreachable(ctx, "SOCKS handshake", err)
}
