package environ

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

func daemonPlan(t *testing.T) Plan {
	plan := intercepting(t)
	plan.Daemon = true
	return plan
}

func enter(t *testing.T, plan Plan, env Env, shell Shell) Env {
	t.Helper()
	recipe, err := plan.Enter(env, shell)
	if err != nil {
		t.Fatal(err)
	}
	return env.With(recipe.Changes...)
}

func wantEnv(t *testing.T, got, want Env) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestLeavePutsBackWhatTheUserHad(t *testing.T) {
	corporate := lab.NewAuthority("Corp")
	file := write(t, filepath.Join(t.TempDir(), "corp.pem"), corporate.PEM())
	store := write(t, filepath.Join(t.TempDir(), "corp.jks"), trust.Roots(corporate.Signer.Certificate).JKS())
	for _, own := range []Env{{"OTHER=kept"}, {
		"HTTPS_PROXY=http://ci:pw@corp:1", "ALL_PROXY=http://corp:2", "NO_PROXY=localhost, corp.test", "NODE_USE_ENV_PROXY=0",
		"AWS_CA_BUNDLE=" + file, "WGETRC=mine", "GODEBUG=a=1",
		javaVariable + "='-Xmx1g' -Dhttps.proxyHost=corp '-D" + trustStore + "=" + store + "' -D" + trustStore + "Password=pw",
	}} {
		first, second := daemonPlan(t), daemonPlan(t)
		second.Port = "4321"
		twice := enter(t, second, enter(t, first, own, Sh), Sh)
		wantEnv(t, twice, enter(t, second, own, Sh))
		// It needs neither the daemon's address nor its folder.
		wantEnv(t, twice.With(tunnelling().Leave(twice, Sh)...), own)
		wantEnv(t, own.With(first.Leave(own, Sh)...), own)
	}
}

func TestLeaveKeepsWhatTheUserHasSetSince(t *testing.T) {
	plan := daemonPlan(t)
	env := enter(t, plan, Env{"PIP_CERT=old.pem", javaVariable + "=-Xmx1g"}, Sh)
	env = env.With(Change{"PIP_CERT", "new.pem"}, Change{javaVariable, env.Get(javaVariable) + " -ea"}, Change{"NO_PROXY", env.Get("NO_PROXY") + ",new.test"})
	wantEnv(t, env.With(plan.Leave(env, Sh)...), Env{"PIP_CERT=new.pem", javaVariable + "=-Xmx1g -ea", "NO_PROXY=new.test"})
}

func TestLeaveClearsAShellThatKeptNoRecord(t *testing.T) {
	plan := daemonPlan(t)
	env := apply(t, plan, Env{})
	wantEnv(t, env.With(plan.Leave(env, Sh)...), Env{})
}

func TestACIJobIsLeftWithRootsAndNoEmptyTrustVariable(t *testing.T) {
	corporate := lab.NewAuthority("Corp").PEM()
	file := write(t, filepath.Join(t.TempDir(), "corp.pem"), corporate)
	for _, shell := range []Shell{GitHub, Azure} {
		plan := daemonPlan(t)
		env := enter(t, plan, Env{"PIP_CERT=" + file, "HTTPS_PROXY=http://corp:1"}, shell)
		env = env.With(plan.Leave(env, shell)...)
		if env.Get("PIP_CERT") != file || env.Get("HTTPS_PROXY") != "http://corp:1" || strings.Contains(strings.Join(env, " "), savedPrefix) {
			t.Errorf("%s: %v", shell, env)
		}
		for _, variable := range trustVariables() {
			if roots, err := trust.ReadFile(env.anyCase(variable.name)); !holds(roots, corporate) || holds(roots, plan.CA) {
				t.Errorf("%s: %s=%s: %v", shell, variable.name, env.anyCase(variable.name), err)
			}
		}
	}
}

func TestRenewSwapsTheCAUnderAnOpenShell(t *testing.T) {
	corporate, old, fresh := lab.NewAuthority("Corp").PEM(), daemonPlan(t), daemonPlan(t)
	if renewed, err := Renew(old.Dir, fresh.CA); renewed || err != nil {
		t.Errorf("with no shell: %v, %v", renewed, err)
	}
	env := enter(t, old, Env{"SSL_CERT_FILE=" + write(t, filepath.Join(t.TempDir(), "corp.pem"), corporate)}, Sh)
	if renewed, err := Renew(old.Dir, fresh.CA); !renewed || err != nil {
		t.Fatalf("%v, %v", renewed, err)
	}
	bundle, _ := trust.ReadFile(env.Get("SSL_CERT_FILE"))
	for _, roots := range []trust.Roots{bundle, trust.FromJavaStore(read(t, splitOptions(env.Get(javaVariable)).property(trustStore)), "")} {
		if holds(roots, old.CA) || !holds(roots, fresh.CA) || !holds(roots, corporate) {
			t.Error("the shell must lose the old CA, and only that")
		}
	}
}
