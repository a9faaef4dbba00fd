// Package config holds settings as the user gives them, in flags and in variables.
package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
	// Deploy allows any host for Terraform, OpenTofu and Pulumi themselves.
	Deploy bool
	// Except wins over the rest.
	Except pattern.List
}

// Add takes one value of --intercept: host patterns, among which may be "auto" and "deploy".
func (i *Interception) Add(typed string) error {
	list, err := pattern.Parse(typed)
	if err != nil {
		return err
	}
	list, auto := list.Cut("auto")
	list, deploy := list.Cut("deploy")
	if _, err := list.Scope(); err != nil {
		return err
	}
	i.Hosts, i.Auto, i.Deploy = slices.Concat(i.Hosts, list), i.Auto || auto, i.Deploy || deploy
	return nil
}

// Enabled reports whether any host may be decrypted.
func (i Interception) Enabled() bool { return i.AnyHost() || len(i.Hosts) > 0 }

// AnyHost reports whether hosts that are not listed may come to be decrypted.
func (i Interception) AnyHost() bool { return i.Auto || i.Deploy }

// A Ground is why a host may be decrypted.
type Ground int

// The grounds.
const (
	NoGround Ground = iota
	// DeployTool holds only for Terraform, OpenTofu and Pulumi themselves, which try neither a download nor a write of their state again.
	DeployTool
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
	case i.Deploy, i.Auto && downloads().Match(target):
		return DeployTool
	}
	return NoGround
}

// deployTools also matches the names that version managers and CI actions give them, and none of their providers or plug-ins.
var deployTools = regexp.MustCompile(`^(terraform|tofu|pulumi)([-_.]?(bin|v?\d[\w.-]*))?$`)

// IsDeployTool reports whether a program is Terraform, OpenTofu or Pulumi.
func IsDeployTool(program string) bool { return deployTools.MatchString(program) }

// ProgramOf returns the name of the program that a command starts with, in lower case and with no ending.
func ProgramOf(path string) string {
	name := strings.ToLower(filepath.Base(path))
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// Scope returns what the CA must be able to sign for.
func (i Interception) Scope() ca.Scope {
	if i.AnyHost() {
		return ca.Scope{All: true}
	}
	scope, _ := i.Hosts.Scope() // Add has checked it.
	return scope
}
