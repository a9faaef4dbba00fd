package environ

import (
	"maps"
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

func enter(t *testing.T, plan Plan, env Env) Env {
	t.Helper()
	recipe, err := plan.Enter(env)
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
		twice := enter(t, second, enter(t, first, own))
		wantEnv(t, twice, enter(t, second, own))
		// It needs neither the daemon's address nor its folder.
		wantEnv(t, twice.With(Leave(twice)...), own)
		wantEnv(t, own.With(Leave(own)...), own)
	}
}

func TestLeaveKeepsWhatTheUserHasSetSince(t *testing.T) {
	plan := daemonPlan(t)
	env := enter(t, plan, Env{"PIP_CERT=old.pem", javaVariable + "=-Xmx1g"})
	env = env.With(Change{"PIP_CERT", "new.pem"}, Change{javaVariable, env.Get(javaVariable) + " -ea"}, Change{"NO_PROXY", env.Get("NO_PROXY") + ",new.test"})
	wantEnv(t, env.With(Leave(env)...), Env{"PIP_CERT=new.pem", javaVariable + "=-Xmx1g -ea", "NO_PROXY=new.test"})
}

// runJob applies a script as a CI runner does, and returns what it was told to mask.
func runJob(shell Shell, env Env, changes []Change) (after Env, masked string) {
	script, masked := shell.Script(env, changes)
	azure := map[string]Change{}
	for line := range strings.Lines(script) {
		line = strings.TrimSuffix(line, "\n")
		if command, ok := strings.CutPrefix(line, "##vso[task.setvariable variable="); ok {
			properties, value, _ := strings.Cut(command, "]")
			name, _, _ := strings.Cut(properties, ";")
			exported := strings.ReplaceAll(name, ".", "_")
			if !strings.Contains(properties, "preservecase=true") {
				exported = strings.ToUpper(exported)
			}
			azure[strings.ToUpper(name)] = Change{exported, value}
		} else if shell == Azure {
			masked += line
		} else {
			name, value, _ := strings.Cut(line, "=")
			env = env.With(Change{name, value})
		}
	}
	return env.With(slices.Collect(maps.Values(azure))...), masked
}

func TestACIJobGetsBothCasesAndIsLeftWithRootsAndNoEmptyTrustVariable(t *testing.T) {
	if len(trust.System()) == 0 {
		t.Skip("needs a system with roots")
	}
	file := write(t, filepath.Join(t.TempDir(), "corp.pem"), lab.NewAuthority("Corp").PEM())
	for _, shell := range []Shell{GitHub, Azure} {
		plan, own := daemonPlan(t), noSettings(t).With(Change{"AWS_CA_BUNDLE", file}, Change{"HTTPS_PROXY", "http://ci:hunter@corp:1"}, Change{"https_proxy", "http://ci:hunter@corp:1"})
		recipe, _ := plan.Enter(own)
		env, masked := runJob(shell, own, recipe.Changes)
		if env.Get("HTTPS_PROXY") != proxyURL || env.Get("https_proxy") != proxyURL || !strings.Contains(masked, "hunter") {
			t.Errorf("%s masks %q in %v", shell, masked, env)
		}
		env, _ = runJob(shell, env, Leave(env))
		if env.Get("AWS_CA_BUNDLE") != file || env.Get("HTTPS_PROXY") != own.Proxy() || env.Get("https_proxy") != own.Proxy() || strings.Contains(strings.Join(env, " "), savedPrefix) {
			t.Errorf("%s: %v", shell, env)
		}
		for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"} {
			if roots, err := trust.ReadFile(env.Get(name)); err != nil || holds(roots, plan.CA) {
				t.Errorf("%s: %s=%s: %v", shell, name, env.Get(name), err)
			}
		}
		if wgetrc := string(read(t, env.Get("WGETRC"))); strings.Contains(wgetrc, "ca_certificate") {
			t.Errorf("%s: wget has %s", shell, wgetrc)
		}
	}
}

func TestShellCopiesSecretsFromItsOwnVariables(t *testing.T) {
	own := Env{"HTTPS_PROXY=http://ci:hunter@corp:1", javaVariable + "=-Ddb=hunter"}
	plan := daemonPlan(t)
	plan.Reroutes = true
	entered := enter(t, plan, own)
	for _, shell := range []Shell{Sh, Fish, PowerShell, Cmd} {
		for _, env := range []Env{own, entered} {
			recipe, _ := plan.Enter(env)
			for _, changes := range [][]Change{recipe.Changes, Leave(env)} {
				if script, _ := shell.Script(env, changes); strings.Contains(script, "hunter") {
					t.Errorf("%s:\n%s", shell, script)
				}
			}
		}
	}
}

func TestRenewSwapsTheCAUnderAnOpenShell(t *testing.T) {
	corporate, old, fresh := lab.NewAuthority("Corp").PEM(), daemonPlan(t), daemonPlan(t)
	if renewed, err := Renew(old.Dir, fresh.CA); renewed || err != nil {
		t.Errorf("with no shell: %v, %v", renewed, err)
	}
	old.Roots, _ = trust.Parse(corporate)
	env := enter(t, old, nil)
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

func TestTrustVariablesAreThoseThatReplaceRoots(t *testing.T) {
	if got := (Env{"AWS_CA_BUNDLE=old.pem", "PIP_CERT=old.pem", "NODE_EXTRA_CA_CERTS=adds.pem"}).TrustVariables(); got != "AWS_CA_BUNDLE or PIP_CERT" {
		t.Error(got)
	}
}
