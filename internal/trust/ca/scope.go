package ca

import (
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// noName is the only domain of an authority that is for no name at all, since
// an empty list would permit every name. It never resolves (RFC 6761, section 6.4).
const noName = "invalid"

// A Scope is the hosts that an authority may sign for. The zero Scope has none.
type Scope struct {
	// All lifts every constraint.
	All bool
	// Hosts holds names and IP literals. A name also permits those below it.
	Hosts []string
}

// canonical gives equal scopes one spelling. It drops a leading "*." or ".",
// since Java 17 rejects a constraint that starts with a dot.
func (s Scope) canonical() (Scope, error) {
	if s.All {
		return Scope{All: true}, nil
	}
	hosts := make([]string, len(s.Hosts))
	for i, typed := range s.Hosts {
		host, err := hostname.Normalize(strings.TrimPrefix(strings.TrimPrefix(typed, "*."), "."))
		if err != nil {
			return Scope{}, fmt.Errorf("host %d of the CA's list: %w", i+1, err)
		}
		hosts[i], _, _ = strings.Cut(host, "%") // A certificate cannot name an IPv6 zone.
	}
	slices.Sort(hosts)
	return Scope{Hosts: slices.Compact(hosts)}, nil
}

// constrain writes a canonical scope into cert. A constraint binds only names
// of its own form (RFC 5280, section 4.2.1.10), so the unused form is shut too.
func (s Scope) constrain(cert *x509.Certificate) {
	if s.All {
		return
	}
	cert.PermittedDNSDomainsCritical = true
	for _, host := range s.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.PermittedIPRanges = append(cert.PermittedIPRanges, only(ip))
		} else {
			cert.PermittedDNSDomains = append(cert.PermittedDNSDomains, host)
		}
	}
	if len(cert.PermittedDNSDomains) == 0 {
		cert.PermittedDNSDomains = []string{noName}
	}
	if len(cert.PermittedIPRanges) == 0 {
		cert.ExcludedIPRanges = []*net.IPNet{every(net.IPv4len), every(net.IPv6len)}
	}
}

func only(ip net.IP) *net.IPNet {
	if v4 := ip.To4(); v4 != nil {
		ip = v4
	}
	return &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))}
}

func every(length int) *net.IPNet {
	return &net.IPNet{IP: make(net.IP, length), Mask: make(net.IPMask, length)}
}

// describes reports whether signer was made for this canonical scope.
func (s Scope) describes(signer *x509.Certificate) bool {
	var want x509.Certificate
	s.constrain(&want)
	same := func(a, b *net.IPNet) bool { return a.String() == b.String() }
	return slices.Equal(want.PermittedDNSDomains, signer.PermittedDNSDomains) &&
		slices.EqualFunc(want.PermittedIPRanges, signer.PermittedIPRanges, same) &&
		slices.EqualFunc(want.ExcludedIPRanges, signer.ExcludedIPRanges, same)
}

// Scope returns the hosts that a may sign for.
func (a *Authority) Scope() Scope {
	signer := a.Signer.Leaf
	if len(signer.PermittedDNSDomains) == 0 {
		return Scope{All: true}
	}
	hosts := slices.DeleteFunc(slices.Clone(signer.PermittedDNSDomains), func(name string) bool { return name == noName })
	for _, network := range signer.PermittedIPRanges {
		hosts = append(hosts, network.IP.String())
	}
	return Scope{Hosts: hosts}
}

// Covers reports whether a may sign for every host of scope.
func (a *Authority) Covers(scope Scope) bool {
	scope, err := scope.canonical()
	if scope.All {
		return a.Scope().All
	}
	return err == nil && !slices.ContainsFunc(scope.Hosts, func(host string) bool { return !permits(a.Signer.Leaf, host) })
}

// permits reports whether signer's constraints allow host. It reads them from
// the certificate, because an embedding program may bring a signer of its own.
func permits(signer *x509.Certificate, host string) bool {
	if ip := net.ParseIP(host); ip != nil {
		return allowed(signer.PermittedIPRanges, signer.ExcludedIPRanges, func(r *net.IPNet) bool { return r.Contains(ip) })
	}
	return allowed(signer.PermittedDNSDomains, signer.ExcludedDNSDomains, func(domain string) bool { return within(host, domain) })
}

func allowed[T any](permitted, excluded []T, matches func(T) bool) bool {
	return (len(permitted) == 0 || slices.ContainsFunc(permitted, matches)) && !slices.ContainsFunc(excluded, matches)
}

func within(host, domain string) bool {
	domain = strings.ToLower(domain)
	if domain == "" || domain[0] == '.' {
		return strings.HasSuffix(host, domain)
	}
	return host == domain || strings.HasSuffix(host, "."+domain)
}
