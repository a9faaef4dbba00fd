package egress

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pac"
)

// This file reads the proxy settings of Windows and macOS.

// System are the user's. The zero value means no proxy.
type System struct {
	// PAC is the URL of a PAC file, which outranks the rest.
	PAC string
	// Guessed says that PAC is only where discovery would look, and that most networks have nothing there.
	Guessed bool
	// HTTPS and HTTP are the proxies for each kind of traffic, with or without a scheme.
	HTTPS, HTTP string
	Exceptions  Exceptions
}

// Exceptions are the hosts that skip a fixed proxy. Each is a shell pattern, with or
// without a scheme and a port; a network; or "<local>", for names with no dot.
type Exceptions []string

const plainNames = "<local>"

// Match reports whether a target is an exception.
func (e Exceptions) Match(scheme string, target inspect.Target) bool {
	for _, entry := range e {
		if matches(strings.ToLower(entry), scheme, target) {
			return true
		}
	}
	return false
}

func matches(entry, scheme string, target inspect.Target) bool {
	if entry == plainNames {
		return !strings.ContainsAny(target.Host, ".:")
	}
	if only, rest, ok := strings.Cut(entry, "://"); ok {
		return only == scheme && matches(strings.TrimSuffix(rest, "/"), scheme, target)
	}
	if network, ok := parseNetwork(entry); ok {
		ip, err := netip.ParseAddr(target.Host)
		return err == nil && network.Contains(ip)
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		return port == strconv.Itoa(target.Port) && matches(host, scheme, target)
	}
	if strings.HasPrefix(entry, ".") {
		entry = "*" + entry
	}
	return pac.Match(target.Host, strings.Trim(entry, "[]"))
}

// parseNetwork also takes the short form of macOS, "169.254/16".
func parseNetwork(entry string) (netip.Prefix, bool) {
	address, bits, _ := strings.Cut(entry, "/")
	if !strings.Contains(address, ":") {
		address += strings.Repeat(".0", max(0, 3-strings.Count(address, ".")))
	}
	network, err := netip.ParsePrefix(address + "/" + bits)
	return network, err == nil
}

// fromWindows reads the three strings of WINHTTP_CURRENT_USER_IE_PROXY_CONFIG.
// Proxies is one address for all traffic, or a list like "http=a:1;https=b:2;socks=c:3".
func fromWindows(pacURL, proxies, bypass string) System {
	byScheme := map[string]string{}
	for _, entry := range splitList(proxies) {
		scheme, address, ok := strings.Cut(strings.ToLower(entry), "=")
		if !ok {
			scheme, address = "", entry
		}
		if scheme == "socks" && address != "" && !strings.Contains(address, "://") {
			address = "socks4://" + address
		}
		byScheme[scheme] = cmp.Or(byScheme[scheme], address)
	}
	others := cmp.Or(byScheme[""], byScheme["socks"])
	return System{
		PAC:   strings.TrimSpace(pacURL),
		HTTPS: cmp.Or(byScheme["https"], others), HTTP: cmp.Or(byScheme["http"], others),
		Exceptions: splitList(bypass),
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == ',' || unicode.IsSpace(r) })
}

// fromScutil reads the dictionary that "scutil --proxy" prints. It skips the
// dictionaries inside it, which are for single interfaces.
func fromScutil(text string) System {
	var (
		settings System
		values   = map[string]string{}
		open     []string // the keys of the dictionaries and arrays around a line
	)
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " : ")
		switch {
		case strings.HasSuffix(strings.TrimSpace(line), "> {"):
			open = append(open, key)
		case key == "}" && len(open) > 0:
			open = open[:len(open)-1]
		case len(open) == 1:
			values[key] = value
		case len(open) == 2 && open[1] == "ExceptionsList":
			settings.Exceptions = append(settings.Exceptions, splitList(value)...)
		}
	}
	proxy := func(kind, scheme string) string {
		if values[kind+"Enable"] != "1" || values[kind+"Proxy"] == "" {
			return ""
		}
		return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(values[kind+"Proxy"], values[kind+"Port"]), ":")
	}
	socks := proxy("SOCKS", "socks5h")
	settings.HTTPS, settings.HTTP = cmp.Or(proxy("HTTPS", "http"), socks), cmp.Or(proxy("HTTP", "http"), socks)
	if values["ProxyAutoConfigEnable"] == "1" {
		settings.PAC = values["ProxyAutoConfigURLString"]
		settings.Guessed = values["ProxyAutoDiscoveryEnable"] == "1" && strings.HasPrefix(settings.PAC, "http://wpad/")
	}
	if values["ExcludeSimpleHostnames"] == "1" {
		settings.Exceptions = append(settings.Exceptions, plainNames)
	}
	return settings
}
