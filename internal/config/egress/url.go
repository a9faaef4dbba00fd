package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

var errSOCKS = errors.New("it names a SOCKS proxy, and tlsmedic can go only through an http:// or https:// one")

// parseURL reads a proxy's URL as people write it: the scheme may be missing,
// and the password need not be escaped. The result always has a port. Errors never repeat the input.
func parseURL(typed string) (*url.URL, error) {
	scheme, rest := cutScheme(strings.Trim(typed, " \t\r\n\"'"))
	defaultPort := 80
	switch {
	case scheme == "https":
		defaultPort = 443
	case strings.HasPrefix(scheme, "socks"):
		return nil, errSOCKS
	case scheme != "http":
		return nil, errors.New("its scheme is unknown; write it like http://proxy.example.com:3128")
	}

	proxy := &url.URL{Scheme: scheme}
	// A proxy's URL has no use for a path, so the last "@" ends the password, whatever that holds.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if user, password, _ := strings.Cut(rest[:at], ":"); user != "" || password != "" {
			proxy.User = url.UserPassword(unescape(user), unescape(password))
		}
		rest = rest[at+1:]
	}
	authority, path, _ := strings.Cut(rest, "/")
	if path = strings.ToLower(path); strings.Contains(path, ".pac") || strings.HasSuffix(path, "wpad.dat") {
		return nil, errors.New("it names a PAC file; give the proxy that the file's PROXY line names")
	}
	host, port, err := hostname.Split(expandIPv4(authority))
	if err != nil {
		return nil, fmt.Errorf("%w; write it like http://proxy.example.com:3128", err)
	}
	proxy.Host = net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, defaultPort)))
	return proxy, nil
}

func cutScheme(typed string) (scheme, rest string) {
	scheme, rest, ok := strings.Cut(typed, "://")
	if !ok || strings.ContainsAny(scheme, ":@/") {
		return "http", typed
	}
	return strings.ToLower(scheme), rest
}

// unescape takes text that is no valid escaping, such as "100%", as it stands.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// expandIPv4 spells out the short forms of this machine's address that C programs accept.
func expandIPv4(authority string) string {
	switch host, port, _ := strings.Cut(authority, ":"); host {
	case "", "0", "127.1", "127.0.1":
		if port != "" {
			return "127.0.0.1:" + port
		}
	}
	return authority
}
