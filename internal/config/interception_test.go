package config

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

func TestInterceptionAllows(t *testing.T) {
	for _, c := range []struct {
		typed, host   string
		damaged, want bool
	}{
		{"auto", "releases.hashicorp.com", false, true},
		{"auto", "a.test", false, false},
		{"auto", "auto", false, false},
		{"'AUTO', b.test", "a.test", true, true},
		{"auto b.test", "b.test", false, true},
		{"b.test", "a.test", true, false},
		{"auto", "pinned.test", true, false},
		{"all", "pinned.test", false, false},
	} {
		var i Interception
		i.Except, _ = pattern.Parse("pinned.test")
		if err := i.Add(c.typed); err != nil {
			t.Fatal(err)
		}
		if got := i.Allows(inspect.Target{Host: c.host, Port: 443}, c.damaged); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestOnlyAutoAndAllLiftTheConstraintsOfTheCA(t *testing.T) {
	for typed, want := range map[string]bool{"auto": true, "all": true, "downloads,git-hosts": false, "auto.test": false} {
		var i Interception
		if err := i.Add(typed); err != nil || i.Scope().All != want {
			t.Errorf("%s: %+v, %v", typed, i.Scope(), err)
		}
	}
}
