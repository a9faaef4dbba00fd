// Package hostname gives each host one spelling, whatever a client sent or a person pasted.
package hostname

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of RFC 1035, section 2.3.4.
const (
	nameLimit  = 253
	labelLimit = 63
)

// Errors never repeat the input, which may be a URL with a secret in it.
var (
	errName = errors.New("not a host name or an IP address")
	errPort = errors.New("the port is not a number from 1 to 65535")
)

// Normalize returns host as an IP literal in its shortest form, or as a name in
// lower-case ASCII with no final dot.
func Normalize(host string) (string, error) {
	if strings.Contains(host, ":") {
		ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
		if err != nil || ip.Zone() != "" && !valid(strings.ToLower(ip.Zone())) {
			return "", errName
		}
		return ip.Unmap().String(), nil
	}
	if utf8.RuneCountInString(host) != len(host) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil {
			return "", errName
		}
		host = ascii
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if !valid(host) {
		return "", errName
	}
	return host, nil
}

// Absolute reports whether a host or "host:port" was written with a final dot, which keeps a name off the search list.
func Absolute(authority string) bool {
	host, _, _ := strings.Cut(authority, ":")
	return strings.HasSuffix(host, ".")
}

// valid allows underscores, which real hosts have although RFC 1123 does not.
func valid(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > labelLimit || strings.ContainsFunc(label, foreign) {
			return false
		}
	}
	return len(name) <= nameLimit
}

func foreign(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// Split reads "host", "host:port" or an IPv6 literal with or without brackets. The port is 0 if there is none.
func Split(authority string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
	}
	port, err = strconv.Atoi(digits)
	if digits != "" && (err != nil || port < 1 || port > 65535) {
		return "", 0, errPort
	}
	host, err = Normalize(host)
	return host, port, err
}

// Parse is Split for what people paste: it also takes a URL, quotes and spaces,
// and drops all but the host and the port.
func Parse(typed string) (host string, port int, err error) {
	return Split(Authority(typed))
}

// Authority returns the "host:port" part of what was typed, unchecked.
func Authority(typed string) string {
	typed = strings.Trim(typed, " \t\r\n\u00a0\ufeff\"'<>“”‘’")
	if scheme, rest, ok := strings.Cut(typed, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		typed = rest
	}
	if end := strings.IndexAny(typed, "/?#"); end >= 0 {
		typed = typed[:end]
	}
	return typed[strings.LastIndex(typed, "@")+1:]
}
