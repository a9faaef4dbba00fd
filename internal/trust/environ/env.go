// Package environ works out the variables, and writes the files, that make
// clients use the proxy and trust its CA without losing what they had.
package environ

import (
	"runtime"
	"slices"
	"strings"
)

// An Env is a list of "NAME=value", as [os.Environ] returns.
type Env []string

// A Change sets a variable or, with an empty value, removes it.
type Change struct{ Name, Value string }

// Get returns the value of a variable, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if other, value, _ := strings.Cut(entry, "="); name != "" && sameName(name, other) {
			return value
		}
	}
	return ""
}

// With returns a copy of e with the changes made.
func (e Env) With(changes ...Change) Env {
	changed := append(Env{}, e...)
	for _, change := range changes {
		changed = slices.DeleteFunc(changed, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return sameName(name, change.Name)
		})
		if change.Value != "" {
			changed = append(changed, change.Name+"="+change.Value)
		}
	}
	return changed
}

// spellings returns the variables that are set and are called name in any case, which npm and Yarn all read.
func (e Env) spellings(name string) []string {
	var names []string
	for _, entry := range e {
		if other, value, _ := strings.Cut(entry, "="); value != "" && strings.EqualFold(name, other) {
			names = append(names, other)
		}
	}
	return names
}

// anyCase returns the value of a variable, whichever way it is spelled.
func (e Env) anyCase(name string) string {
	if names := e.spellings(name); len(names) > 0 {
		return e.Get(names[0])
	}
	return ""
}

func (e Env) home() string {
	if home := e.Get("HOME"); home != "" {
		return home
	}
	return e.Get("USERPROFILE")
}

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}
