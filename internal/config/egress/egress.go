// Package egress decides which parent proxy, if any, leads to a target.
package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

// direct stands in place of a URL for no parent, whatever the environment says.
const direct = "direct"

// Settings are what the user said about a parent.
type Settings struct {
	// Proxy is a URL or "direct". If it is empty, the environment decides.
	Proxy string
	// Login, if not nil, replaces the credentials of the URL.
	Login *url.Userinfo
	// Bypass adds to NO_PROXY.
	Bypass pattern.List
	Getenv func(string) string
	// IsSelf reports whether a host and port lead to this very proxy. Nil means that none do.
	IsSelf func(host, port string) bool
}

// An EnvironmentError says that a variable names a proxy that cannot be used.
// Going direct instead would pass by a proxy that the user asked for.
type EnvironmentError struct {
	Variable string
	Err      error
}

func (e *EnvironmentError) Error() string { return e.Variable + ": " + e.Err.Error() }

// Routes holds the parents for TLS and for plain HTTP. Nil means a direct connection.
type Routes struct {
	HTTPS, HTTP *url.URL
	bypass      pattern.List
}

// New works out the routes. Its errors never hold a password.
func New(s Settings) (Routes, error) {
	routes, err := s.parents()
	if err != nil {
		return Routes{}, err
	}
	for _, parent := range []*url.URL{routes.HTTPS, routes.HTTP} {
		if parent != nil && s.Login != nil {
			parent.User = s.Login
		}
	}
	routes.bypass = slices.Concat(s.Bypass, pattern.FromNoProxy(s.Getenv("NO_PROXY")+","+s.Getenv("no_proxy")))
	return routes, nil
}

func (s Settings) parents() (Routes, error) {
	switch strings.ToLower(strings.TrimSpace(s.Proxy)) {
	case "":
		return s.fromEnvironment()
	case direct, "none":
		return Routes{}, nil
	}
	parent, err := parseURL(s.Proxy)
	if err == nil && s.isSelf(parent) {
		err = errors.New("it names this very proxy; name the next one on the way out")
	}
	return Routes{HTTPS: parent, HTTP: parent}, err
}

func (s Settings) fromEnvironment() (Routes, error) {
	secure, err := s.first("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
	if err != nil {
		return Routes{}, err
	}
	plain, err := s.first("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
	if err != nil && secure != nil {
		// Desktop proxies set HTTPS_PROXY to their HTTP port and ALL_PROXY to their SOCKS port.
		return Routes{HTTPS: secure, HTTP: secure}, nil
	}
	return Routes{HTTPS: secure, HTTP: plain}, err
}

// first returns the proxy of the first variable that names one other than this.
func (s Settings) first(variables ...string) (*url.URL, error) {
	for _, variable := range variables {
		value := strings.Trim(s.Getenv(variable), " \t\r\n\"'")
		if value == "" {
			continue
		}
		parent, err := parseURL(value)
		if err != nil {
			return nil, &EnvironmentError{variable, err}
		}
		if !s.isSelf(parent) {
			return parent, nil
		}
	}
	return nil, nil
}

func (s Settings) isSelf(parent *url.URL) bool {
	return s.IsSelf != nil && s.IsSelf(parent.Hostname(), parent.Port())
}

// Func returns the function that the proxy asks, or nil if there is no parent.
func (r Routes) Func() func(scheme string, target inspect.Target) *url.URL {
	if r.HTTPS == nil && r.HTTP == nil {
		return nil
	}
	return r.parent
}

func (r Routes) parent(scheme string, target inspect.Target) *url.URL {
	switch {
	case local(target.Host), r.bypass.Match(target):
		return nil
	case scheme == "http":
		return r.HTTP
	}
	return r.HTTPS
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

// Describe names a parent with no credentials, for a log.
func Describe(parent *url.URL) string {
	if parent == nil {
		return direct
	}
	return fmt.Sprintf("%s://%s", parent.Scheme, parent.Host)
}
