package dnscheck

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

const dnsPort = 53

// Errors never repeat the input, which may be a URL with a secret in it.
var (
	errServer    = errors.New("a resolver is an IP address with an optional port, such as 10.0.0.2 or [fd00::2]:5353")
	errServers   = errors.New("give one resolver, not a list")
	errEncrypted = errors.New("only plain DNS is spoken, not DNS over HTTPS or TLS: give the resolver's IP address, such as 1.1.1.1")
	errByName    = errors.New("give the resolver's IP address, such as 10.0.0.2: its name would need another resolver")
)

// ParseServer turns a resolver's address, as a person would type it, into
// "ip:port". It takes "10.0.0.2", "[::1]:5353" and "localhost:5353", the
// notations of dig ("@10.0.0.2") and dnsmasq ("10.0.0.2#5353"), and dns://, udp:// and tcp:// URLs.
func ParseServer(typed string) (string, error) {
	typed = strings.Trim(typed, " \t\r\n\u00a0\ufeff\"'“”‘’")
	if strings.ContainsAny(typed, ",; \t\n") {
		return "", errServers
	}
	if scheme, rest, ok := strings.Cut(typed, "://"); ok {
		switch strings.ToLower(scheme) {
		case "dns", "udp", "tcp":
			typed = strings.TrimSuffix(rest, "/")
		default:
			return "", errEncrypted
		}
	}
	typed = strings.TrimPrefix(typed, "@")
	if host, port, ok := strings.Cut(typed, "#"); ok {
		typed = "[" + strings.Trim(host, "[]") + "]:" + port
	}
	host, port, err := hostname.Split(typed)
	if err != nil {
		return "", errServer
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	addr, ok := literal(host)
	switch {
	case ok:
		return netip.AddrPortFrom(addr, uint16(cmp.Or(port, dnsPort))).String(), nil
	case strings.Trim(host, "0123456789.") == "":
		return "", errServer
	}
	return "", errByName
}
