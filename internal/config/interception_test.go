package config

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

func TestGroundFor(t *testing.T) {
	for _, c := range []struct {
		typed, host string
		damaged     bool
		want        Ground
	}{
		{"auto", "releases.hashicorp.com", false, DeployTool},
		{"auto", "releases.hashicorp.com", true, Damaged},
		{"auto,downloads", "releases.hashicorp.com", false, Listed},
		{"deploy", "a.test", true, DeployTool},
		{"auto,deploy,b.test", "a.test", true, Damaged},
		{"deploy", "pinned.test", false, NoGround},
		{"auto", "a.test", false, NoGround},
		{"auto", "auto", false, NoGround},
		{"'AUTO', b.test", "a.test", true, Damaged},
		{"auto b.test", "b.test", false, Listed},
		{"b.test", "a.test", true, NoGround},
		{"auto", "pinned.test", true, NoGround},
		{"all", "pinned.test", false, NoGround},
	} {
		var i Interception
		i.Except, _ = pattern.Parse("pinned.test")
		if err := i.Add(c.typed); err != nil {
			t.Fatal(err)
		}
		if got := i.GroundFor(inspect.Target{Host: c.host, Port: 443}, c.damaged); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestDeployToolsAreNotTheirProviders(t *testing.T) {
	for program, want := range map[string]bool{
		"terraform": true, "terraform-bin": true, "terraform_1.9.8": true, "tofu": true, "pulumi": true,
		"terraform-provider-aws_v5.0.0": false, "pulumi-resource-aws": false, "terragrunt": false, "curl": false,
	} {
		if IsDeployTool(program) != want {
			t.Errorf("%s: want %v", program, want)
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
