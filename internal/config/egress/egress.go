// Package egress decides which parent proxies, if any, lead to a target.
package egress

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/config/pac"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

// direct stands in place of a URL for no parent, whatever the environment says.
const direct = "direct"

// Settings are what the user said about a parent. The first of Proxy, PAC, the
// environment and the system that says anything decides.
type Settings struct {
	// Proxy is a URL or "direct".
	Proxy string
	// PAC is the path or URL of a PAC file.
	PAC string
	// Login, if not nil, replaces the credentials of every parent.
	Login *url.Userinfo
	// Bypass adds to NO_PROXY.
	Bypass pattern.List
	// FallBackDirect allows a direct connection while no parent can be reached.
	FallBackDirect bool

	Getenv func(string) string
	// System reads the system's settings. Nil means that it has none.
	System func() System
	// Network serves a PAC file.
	Network pac.Network
	// IsSelf reports whether a host and port lead to this very proxy. Nil means that none do.
	IsSelf func(host, port string) bool
}

// An EnvironmentError says that a variable, or the system, names a proxy that cannot be used.
// Going direct instead would pass by a proxy that the user asked for.
type EnvironmentError struct {
	Variable string
	Err      error
}

func (e *EnvironmentError) Error() string { return e.Variable + ": " + e.Err.Error() }

// New works out the routes. Its errors never hold a password.
func New(s Settings) (Routes, error) {
	routes, err := s.choose()
	if err != nil {
		return Routes{}, err
	}
	routes.settings = s
	routes.bypass = slices.Concat(s.Bypass, pattern.FromNoProxy(s.Getenv("NO_PROXY")+","+s.Getenv("no_proxy")))
	return routes, nil
}

func (s Settings) choose() (Routes, error) {
	switch {
	case s.Proxy != "":
		return s.fromProxy()
	case s.PAC != "":
		return s.withPAC(s.PAC, Routes{})
	}
	routes, err := s.fromEnvironment()
	if err != nil || routes.chained() || s.System == nil {
		return routes, err
	}
	if routes, err = s.fromSystem(s.System()); err != nil {
		return Routes{}, &EnvironmentError{"the system's proxy settings", err}
	}
	routes.system = routes.chained()
	return routes, nil
}

func (s Settings) fromProxy() (Routes, error) {
	if word := strings.ToLower(strings.TrimSpace(s.Proxy)); word == direct || word == "none" {
		return Routes{}, nil
	}
	parent, err := parseURL(s.Proxy)
	if err == nil && s.isSelf(parent) {
		err = errors.New("it names this very proxy; name the next one on the way out")
	}
	return Routes{secure: parent, plain: parent}, err
}

// withPAC has a PAC file choose in place of routes. A file that is out of reach is an error only if nothing can stand in for it.
func (s Settings) withPAC(location string, routes Routes) (_ Routes, err error) {
	standsIn := s.FallBackDirect || routes.chained()
	if routes.pac, err = pac.New(location, s.Network); err != nil {
		return Routes{}, err
	}
	if err := routes.pac.Check(); err != nil && (!standsIn || !pac.OutOfReach(err)) {
		return Routes{}, err
	}
	return routes, nil
}

func (s Settings) fromEnvironment() (Routes, error) {
	secure, err := s.first("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
	if err != nil {
		return Routes{}, err
	}
	plain, err := s.first("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
	if err != nil && secure != nil {
		// A variable that cannot be read is no reason to refuse one that can.
		return Routes{secure: secure, plain: secure}, nil
	}
	return Routes{secure: secure, plain: plain}, err
}

// first returns the proxy of the first variable that names one other than this.
func (s Settings) first(variables ...string) (*url.URL, error) {
	for _, variable := range variables {
		parent, err := s.other(s.Getenv(variable))
		if err != nil {
			return nil, &EnvironmentError{variable, err}
		}
		if parent != nil {
			return parent, nil
		}
	}
	return nil, nil
}

func (s Settings) fromSystem(system System) (Routes, error) {
	secure, badSecure := s.other(system.HTTPS)
	plain, badPlain := s.other(system.HTTP)
	routes := Routes{secure: secure, plain: plain, exceptions: system.Exceptions}
	if system.PAC == "" || system.Guessed && system.HTTPS+system.HTTP != "" {
		return routes, cmp.Or(badSecure, badPlain)
	}
	routes.guessed = system.Guessed
	return s.withPAC(system.PAC, routes)
}

// other returns the proxy that text names, or nil if it is empty or names this one.
func (s Settings) other(text string) (*url.URL, error) {
	if strings.Trim(text, wrapping) == "" {
		return nil, nil
	}
	parent, err := parseURL(text)
	if err != nil || s.isSelf(parent) {
		return nil, err
	}
	return parent, nil
}

// isSelf is false for a gateway, whose port is one of UDP.
func (s Settings) isSelf(parent *url.URL) bool {
	return s.IsSelf != nil && parent.Scheme != linkScheme && s.IsSelf(parent.Hostname(), parent.Port())
}
