package egress

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pac"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// Routes says which parents lead where.
type Routes struct {
	// secure and plain are the fixed parents for TLS and for plain HTTP. Nil means a direct connection.
	secure, plain *url.URL
	// pac, if not nil, chooses in their place. As in browsers, they stand in while it is out of reach.
	pac *pac.File
	// guessed says that a network with no such file needs no proxy.
	guessed    bool
	system     bool
	bypass     pattern.List
	exceptions Exceptions
	settings   Settings
}

// Parents is the type of the function that the proxy asks.
type Parents = func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error)

// Func returns the function that the proxy asks, or nil if there is no parent.
func (r Routes) Func() Parents {
	if !r.chained() {
		return nil
	}
	return r.parents
}

func (r Routes) chained() bool { return r.secure != nil || r.plain != nil || r.pac != nil }

// Direct reports whether no parent is named for TLS.
func (r Routes) Direct() bool { return r.secure == nil && r.pac == nil }

// FromSystem reports whether the system's settings name the parents.
func (r Routes) FromSystem() bool { return r.system }

// UsesLink reports whether a parent is the gateway of a protected link.
func (r Routes) UsesLink() bool {
	return r.secure != nil && r.secure.Scheme == linkScheme || r.plain != nil && r.plain.Scheme == linkScheme
}

// parents lists the ways to a target in order, with nil for a direct connection.
// It returns both ways and an error when those are not what the PAC file would have had first.
func (r Routes) parents(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error) {
	parents, err := r.named(ctx, scheme, target)
	for i, parent := range parents {
		if parent != nil && r.settings.Login != nil {
			parents[i] = &url.URL{Scheme: parent.Scheme, User: r.settings.Login, Host: parent.Host}
		}
	}
	away := len(parents) == 0 && pac.OutOfReach(err)
	if r.guessed && away || r.settings.FallBackDirect && (away || len(parents) > 0 && !slices.Contains(parents, nil)) {
		parents = append(parents, nil)
	}
	return parents, err
}

func (r Routes) named(ctx context.Context, scheme string, target inspect.Target) (parents []*url.URL, err error) {
	if local(target.Host) || r.bypass.Match(target) {
		return []*url.URL{nil}, nil
	}
	fixed := r.secure
	if scheme == "http" {
		fixed = r.plain
	}
	if r.pac != nil {
		if parents, err = r.ask(ctx, scheme, target); fixed == nil || len(parents) > 0 || !pac.OutOfReach(err) {
			return parents, err
		}
	}
	if r.exceptions.Match(scheme, target) {
		fixed = nil
	}
	return []*url.URL{fixed}, err
}

func (r Routes) ask(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error) {
	answer, err := r.pac.Find(ctx, scheme, target)
	if err != nil {
		return nil, err
	}
	parents, skipped := parseAnswer(answer.Text)
	parents = slices.DeleteFunc(parents, func(parent *url.URL) bool { return parent != nil && r.settings.isSelf(parent) })
	switch {
	case len(parents) == 0:
		return nil, fmt.Errorf("%s names no proxy that tlsmedic can use for %s: %s", r.pac, target.Host, withoutLogins(answer.Text))
	case skipped != "":
		return parents, fmt.Errorf("%s names a proxy that tlsmedic cannot use: %s", r.pac, withoutLogins(skipped))
	case parents[0] == nil:
		return parents, answer.Stale
	}
	return parents, nil
}

// withoutLogins drops an answer's text up to its last "@".
func withoutLogins(answer string) string {
	return sanitize.Text(answer[strings.LastIndex(answer, "@")+1:])
}

// local reports whether host would mean another machine to a parent.
func local(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified()
	}
	return isLocalhost(host)
}

func isLocalhost(host string) bool {
	return strings.HasSuffix(host, ".localhost") ||
		slices.Contains([]string{"localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback"}, host)
}

// String names the way for TLS with no credentials, for a log.
func (r Routes) String() string {
	switch {
	case r.pac != nil:
		return r.pac.String()
	case r.secure == nil:
		return direct
	}
	return r.secure.Scheme + "://" + r.secure.Host
}
