// Package config holds settings as the user gives them, in flags and in variables.
package config

import (
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// An Interception says which hosts may be decrypted. The zero value allows none.
type Interception struct {
	// Hosts must have a scope: see [pattern.List.Scope].
	Hosts pattern.List
	// Except wins over Hosts.
	Except pattern.List
}

// Enabled reports whether any host may be decrypted.
func (i Interception) Enabled() bool { return len(i.Hosts) > 0 }

// Listed reports whether the user has asked for target to be decrypted.
func (i Interception) Listed(target inspect.Target) bool {
	return i.Hosts.Match(target) && !i.Except.Match(target)
}

// Scope returns what the CA must be able to sign for.
func (i Interception) Scope() ca.Scope {
	scope, _ := i.Hosts.Scope() // On an error it is empty, and nothing is signed.
	return scope
}
