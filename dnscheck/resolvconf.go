package dnscheck

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// The defaults and limits of resolv.conf(5), and Kubernetes' limit for the search list.
const (
	defaultNdots = 1
	ndotsLimit   = 15
	serverLimit  = 3
	searchLimit  = 32
)

// settings are how the system's resolver is set up.
type settings struct {
	servers []string // "ip:port"
	search  []string
	ndots   int
	splits  []split
	// file is where the settings came from, on a system that keeps them in one.
	file string
}

func watchResolvConf(path string) *watched[settings] {
	return watchFile(path, func(text string) settings {
		conf := parseResolvConf(text)
		conf.file = path
		return conf
	})
}

// parseResolvConf reads resolv.conf(5). Like the system, it skips what it cannot understand.
func parseResolvConf(text string) settings {
	conf := settings{ndots: defaultNdots}
	for line := range strings.Lines(strings.ToLower(text)) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		if fields := strings.Fields(strings.ReplaceAll(line, ",", " ")); len(fields) > 1 {
			conf.apply(fields[0], fields[1:])
		}
	}
	return conf
}

func (s *settings) apply(keyword string, values []string) {
	switch keyword {
	case "nameserver":
		if server, err := ParseServer(values[0]); err == nil {
			s.addServer(server)
		}
	case "domain": // of "domain" and "search", the last one wins
		s.search = nil
		s.addSearch(values[0])
	case "search":
		s.search = nil
		for _, domain := range values {
			s.addSearch(domain)
		}
	case "options":
		for _, option := range values {
			digits, ok := strings.CutPrefix(option, "ndots:")
			if n, err := strconv.Atoi(digits); ok && err == nil {
				s.ndots = min(max(n, 0), ndotsLimit)
			}
		}
	}
}

func (s *settings) addServer(server string) { s.servers = appendNew(s.servers, serverLimit, server) }

func (s *settings) addSearch(domain string) {
	if domain, err := hostname.Normalize(strings.TrimPrefix(domain, ".")); err == nil {
		s.search = appendNew(s.search, searchLimit, domain)
	}
}

// short reports whether host is taken for an abbreviation first, and only then for a full name.
func (s settings) short(host string) bool {
	return !hostname.Absolute(host) && strings.Count(host, ".") < max(s.ndots, 1)
}

// suffixes returns the search domains in the order that the system tries them for host. "" is the host as it stands.
func (s settings) suffixes(host string) []string {
	if hostname.Absolute(host) {
		return []string{""}
	}
	if strings.Count(host, ".") < s.ndots {
		return slices.Concat(s.search, []string{""})
	}
	return slices.Concat([]string{""}, s.search)
}
