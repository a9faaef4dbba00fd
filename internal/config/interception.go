// Package config holds settings as the user gives them, in flags and in variables.
package config

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// An Interception says which hosts may be decrypted. The zero value allows none.
type Interception struct {
	hosts pattern.List
	// Auto also allows any host that has shown damage.
	Auto bool
	// Except wins over the rest.
	Except pattern.List
}

// Add takes one value of --intercept: host patterns, among which may be "auto".
func (i *Interception) Add(typed string) error {
	list, err := pattern.Parse(typed)
	if err != nil {
		return err
	}
	list, auto := list.Cut("auto")
	if auto {
		downloads, _ := pattern.Parse("downloads") // A preset always parses.
		list, i.Auto = append(list, downloads...), true
	}
	if _, err := list.Scope(); err != nil {
		return err
	}
	i.hosts = slices.Concat(i.hosts, list)
	return nil
}

// Enabled reports whether any host may be decrypted.
func (i Interception) Enabled() bool { return len(i.hosts) > 0 }

// Allows reports whether target may be decrypted, given whether it has shown damage.
func (i Interception) Allows(target inspect.Target, damaged bool) bool {
	return (i.Auto && damaged || i.hosts.Match(target)) && !i.Except.Match(target)
}

// Scope returns what the CA must be able to sign for.
func (i Interception) Scope() ca.Scope {
	if i.Auto {
		return ca.Scope{All: true}
	}
	scope, _ := i.hosts.Scope() // Add has checked it.
	return scope
}
