package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// linkScheme marks the gateway of a protected link.
const linkScheme = "quic"

// wrapping is what a shell or a settings file may leave around a value.
const wrapping = " \t\r\n\"'"

// parseURL reads a proxy's URL as people write it: the scheme may be missing,
// and the password need not be escaped. The result always has a port. Errors never repeat the input.
func parseURL(typed string) (*url.URL, error) {
	scheme, rest := cutScheme(strings.Trim(typed, wrapping))
	if scheme == "socks" { // GNOME writes it so.
		scheme = "socks5"
	}
	proxy := &url.URL{Scheme: scheme}
	defaultPort := parent.Target(proxy).Port // Every scheme that a parent may have has one.
	if defaultPort == 0 {
		return nil, errors.New("its scheme is unknown; write it like http://proxy.example.com:3128")
	}

	// A proxy's URL has no use for a path, so the last "@" ends the password, whatever that holds.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if user, password, _ := strings.Cut(rest[:at], ":"); user != "" || password != "" {
			proxy.User = url.UserPassword(unescape(user), unescape(password))
		}
		rest = rest[at+1:]
	}
	authority, path, _ := strings.Cut(rest, "/")
	path = strings.ToLower(path)
	if strings.Contains(path, ".pac") || strings.HasSuffix(path, "wpad.dat") {
		return nil, errors.New("it names a PAC file; give that with --upstream-pac")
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

// pacSchemes has the words of a PAC file's answer. As in browsers, SOCKS is version 4, and only SOCKS5 has the proxy resolve names.
var pacSchemes = map[string]string{"PROXY": "http", "HTTP": "http", "HTTPS": "https", "SOCKS": "socks4", "SOCKS4": "socks4", "SOCKS5": "socks5h"}

// parseAnswer reads what a PAC file returned, such as "PROXY a:3128; DIRECT". Nil stands for DIRECT, as does
// an empty answer. Like browsers, it skips what it cannot use. If that is the first choice, it returns it too.
func parseAnswer(answer string) (parents []*url.URL, skipped string) {
	if strings.TrimSpace(answer) == "" {
		return []*url.URL{nil}, ""
	}
	for entry := range strings.SplitSeq(answer, ";") {
		if proxy, ok := parseEntry(strings.Fields(entry)); ok {
			parents = append(parents, proxy)
		} else if len(parents) == 0 {
			skipped = cmp.Or(skipped, strings.TrimSpace(entry))
		}
	}
	return parents, skipped
}

func parseEntry(words []string) (proxy *url.URL, ok bool) {
	if len(words) != 2 || pacSchemes[strings.ToUpper(words[0])] == "" {
		return nil, len(words) == 1 && strings.EqualFold(words[0], direct)
	}
	_, address := cutScheme(words[1])
	proxy, err := parseURL(pacSchemes[strings.ToUpper(words[0])] + "://" + address)
	return proxy, err == nil
}
