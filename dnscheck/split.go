package dnscheck

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// azureResolver serves a virtual network's private zones from an address that looks public.
const azureResolver = "168.63.129.16:53"

// A split is a rule of split DNS: the names below a domain go to servers of their own.
type split struct {
	// domain is empty for a rule that takes every name.
	domain string
	// servers is empty where the rule's servers are not known.
	servers []string
}

// addSplit takes a domain as Windows and macOS write it: "corp.example", ".corp.example", or "." for all.
func (s *settings) addSplit(domain string, servers []string) {
	rule := split{}
	domain = strings.TrimLeft(domain, "*.")
	if domain != "" {
		name, err := hostname.Normalize(domain)
		if err != nil {
			return
		}
		rule.domain = name
	}
	for _, typed := range servers {
		if server, err := ParseServer(typed); err == nil {
			rule.servers = appendNew(rule.servers, serverLimit, server)
		}
	}
	s.splits = append(s.splits, rule)
}

// splitOf returns the index of the rule with the longest domain that covers name, or -1.
func (s settings) splitOf(name string) int {
	best := -1
	for i, rule := range s.splits {
		covers := rule.domain == "" || under(strings.TrimSuffix(name, "."), rule.domain)
		if covers && (best < 0 || len(rule.domain) > len(s.splits[best].domain)) {
			best = i
		}
	}
	return best
}

// route returns the servers that the system asks about name, and the search suffixes that it asks those with.
func (s settings) route(name string) (servers, suffixes []string) {
	suffixes = s.suffixes(name)
	ruleOf := func(suffix string) int { return s.splitOf(strings.TrimSuffix(name, ".") + "." + suffix) }
	rule := ruleOf(suffixes[0])
	suffixes = slices.DeleteFunc(suffixes, func(suffix string) bool { return ruleOf(suffix) != rule })
	if rule < 0 {
		return s.servers, suffixes
	}
	return s.splits[rule].servers, suffixes
}

// privateDomains returns the domains that have a meaning only on this network.
func (s settings) privateDomains() []string {
	domains := slices.Clone(s.search)
	for _, rule := range s.splits {
		if rule.domain != "" {
			domains = append(domains, rule.domain)
		}
	}
	return domains
}

func publicServer(server string) bool {
	address, err := netip.ParseAddrPort(server)
	return err != nil || server != azureResolver && !Private(address.Addr())
}

// parseScutil reads what macOS's "scutil --dns" prints. Its second list is for queries that are bound to an interface, which ours are not.
func parseScutil(text string) settings {
	conf := settings{ndots: defaultNdots}
	text, _, _ = strings.Cut(text, "DNS configuration (")
	for _, resolver := range strings.Split(text, "resolver #")[1:] {
		var domain string
		var servers []string
		for line := range strings.Lines(resolver) {
			key, value, _ := strings.Cut(line, ":")
			key, _, _ = strings.Cut(strings.TrimSpace(key), "[")
			value = strings.TrimSpace(value)
			switch key {
			case "domain":
				domain = value
			case "search domain":
				conf.addSearch(value)
			case "nameserver":
				servers = append(servers, value)
			case "port":
				for i := range servers {
					servers[i] += "#" + value
				}
			}
		}
		if domain != "" {
			conf.addSplit(domain, servers)
		} else if len(conf.servers) == 0 {
			for _, server := range servers {
				conf.apply("nameserver", []string{server})
			}
		}
	}
	return conf
}
