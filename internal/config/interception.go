// Package config holds settings as the user gives them, in flags and in variables.
package config

import (
	"regexp"
	"slices"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// An Interception says which hosts may be decrypted. The zero value allows none.
type Interception struct {
	// Hosts are those that the user has listed.
	Hosts pattern.List
	// Auto also allows any host that has shown damage, and the "downloads" preset for the tools that it is about.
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
	if _, err := list.Scope(); err != nil {
		return err
	}
	i.Hosts, i.Auto = slices.Concat(i.Hosts, list), i.Auto || auto
	return nil
}

// Enabled reports whether any host may be decrypted.
func (i Interception) Enabled() bool { return i.Auto || len(i.Hosts) > 0 }

// A Ground is why a host may be decrypted.
type Ground int

// The grounds.
const (
	NoGround Ground = iota
	// Download holds for Terraform, OpenTofu and Pulumi themselves, which do not try a download again.
	Download
	Damaged
	Listed
)

var downloads = sync.OnceValue(func() pattern.List {
	list, _ := pattern.Parse("downloads") // A preset always parses.
	return list
})

// GroundFor returns why target may be decrypted, given whether it has shown damage.
func (i Interception) GroundFor(target inspect.Target, damaged bool) Ground {
	switch {
	case i.Except.Match(target):
	case i.Hosts.Match(target):
		return Listed
	case i.Auto && damaged:
		return Damaged
	case i.Auto && downloads().Match(target):
		return Download
	}
	return NoGround
}

// deployTools also matches the names that version managers and CI actions give them, and none of their providers or plug-ins.
var deployTools = regexp.MustCompile(`^(terraform|tofu|pulumi)([-_.]?(bin|v?\d[\w.-]*))?$`)

// IsDeployTool reports whether a program is Terraform, OpenTofu or Pulumi.
func IsDeployTool(program string) bool { return deployTools.MatchString(program) }

// Scope returns what the CA must be able to sign for.
func (i Interception) Scope() ca.Scope {
	if i.Auto {
		return ca.Scope{All: true}
	}
	scope, _ := i.Hosts.Scope() // Add has checked it.
	return scope
}
