// Package pattern matches targets against lists of hosts, as people type them.
package pattern

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// A List is a set of patterns. Nil matches nothing.
type List []rule

// A rule is one pattern. With neither host nor network it matches every host.
type rule struct {
	host    string
	self    bool // matches host itself
	below   bool // matches names under host, at any depth
	network netip.Prefix
	port    int // 0 matches every port
}

// Match reports whether any pattern matches t.
func (l List) Match(t inspect.Target) bool {
	for i := range l {
		if l[i].match(t) {
			return true
		}
	}
	return false
}

func (r *rule) match(t inspect.Target) bool {
	switch {
	case r.port != 0 && r.port != t.Port:
		return false
	case r.network.IsValid():
		ip, err := netip.ParseAddr(t.Host)
		return err == nil && r.network.Contains(ip.WithZone(""))
	case r.host == "":
		return true
	}
	front, ok := strings.CutSuffix(t.Host, r.host)
	return ok && (r.self && front == "" || r.below && strings.HasSuffix(front, "."))
}

// Func returns Match, or nil for an empty list.
func (l List) Func() func(inspect.Target) bool {
	if len(l) == 0 {
		return nil
	}
	return l.Match
}

// Scope returns what a CA must be able to sign for. The order of the patterns does not change it.
func (l List) Scope() (ca.Scope, error) {
	var scope ca.Scope
	for _, r := range l {
		switch {
		case r.network.IsValid():
			return ca.Scope{}, errors.New("a network cannot be intercepted; list its hosts or addresses")
		case r.host == "":
			scope.All = true
		default:
			scope.Hosts = append(scope.Hosts, r.host)
		}
	}
	if scope.All {
		return ca.Scope{All: true}, nil
	}
	slices.Sort(scope.Hosts)
	return ca.Scope{Hosts: slices.Compact(scope.Hosts)}, nil
}

// Cut returns the list without the patterns that are just name, and reports whether there were any.
func (l List) Cut(name string) (rest List, found bool) {
	rest = slices.DeleteFunc(slices.Clone(l), func(r rule) bool { return r == rule{host: name, self: true} })
	return rest, len(rest) < len(l)
}

// Overlaps reports whether some host is matched by both lists, on whichever port.
func (l List) Overlaps(other List) bool {
	covers := func(a, b rule) bool {
		a.port = 0
		return b.self && a.match(inspect.Target{Host: b.host}) || b.below && a.match(inspect.Target{Host: "any." + b.host})
	}
	return slices.ContainsFunc(l, func(a rule) bool {
		return slices.ContainsFunc(other, func(b rule) bool { return a == rule{} || covers(a, b) || covers(b, a) })
	})
}
