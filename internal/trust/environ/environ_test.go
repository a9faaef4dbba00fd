package environ

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

const proxyURL = "http://127.0.0.1:1234"

// TestMain leaves the checkout, whose own settings git would read.
func TestMain(m *testing.M) {
	if err := os.Chdir(os.TempDir()); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func tunnelling() Plan { return Plan{Host: "127.0.0.1", Port: "1234"} }

func intercepting(t *testing.T) Plan {
	t.Helper()
	authority, err := ca.New(ca.Scope{All: true}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	plan := tunnelling()
	plan.Rung, plan.CA, plan.Dir = Decrypt, authority.RootPEM, t.TempDir()
	return plan
}

func apply(t *testing.T, plan Plan, env Env) Env {
	t.Helper()
	recipe, err := plan.Prepare(env)
	if err != nil {
		t.Fatal(err)
	}
	return env.With(recipe.Changes...)
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func holds(roots trust.Roots, pem []byte) bool {
	want, _ := trust.Parse(pem)
	return slices.ContainsFunc(roots, func(der []byte) bool { return bytes.Equal(der, want[0]) })
}

// noSettings hides those of this machine's clients.
func noSettings(t *testing.T) Env {
	file := write(t, filepath.Join(t.TempDir(), "settings"), []byte("cert = false\ncafile = null\nproxy = false\nhttps-proxy = false\nssl_verify = true\n"))
	return Env{"GIT_CONFIG_SYSTEM=" + os.DevNull, "PIP_CONFIG_FILE=" + file, "npm_config_userconfig=" + file, "CONDARC=" + file}
}

// changed returns the names of the variables that a plan changes.
func changed(t *testing.T, plan Plan, env Env) string {
	t.Helper()
	var names []string
	for _, entry := range apply(t, plan, env) {
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(env, entry) && (name != goVariable || !platformVerifies) {
			names = append(names, strings.ToUpper(name))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func TestEachRungChangesOnlyItsOwnVariables(t *testing.T) {
	if len(trust.System()) == 0 {
		t.Skip("needs a system with roots")
	}
	own := write(t, filepath.Join(t.TempDir(), "own.pem"), lab.NewAuthority("Own").PEM())
	for name, c := range map[string]struct {
		rung     Rung
		reroutes bool
		env      Env
		want     string
	}{
		"watch":          {Watch, false, Env{"PIP_CERT=" + own}, "HTTPS_PROXY MAVEN_OPTS NODE_USE_ENV_PROXY NO_PROXY YARN_HTTPS_PROXY"},
		"behind a proxy": {Watch, false, Env{"https_proxy=http://corp:1", "http_proxy=http://corp:1"}, "HTTPS_PROXY"},
		"by another way": {Watch, true, nil, "HTTPS_PROXY HTTP_PROXY JAVA_TOOL_OPTIONS NODE_USE_ENV_PROXY NO_PROXY YARN_HTTPS_PROXY YARN_HTTP_PROXY"},
		"ready": {
			Ready, false, Env{"AWS_CA_BUNDLE=" + own, "PIP_CERT=missing.pem"},
			"AWS_CA_BUNDLE HTTPS_PROXY MAVEN_OPTS NODE_EXTRA_CA_CERTS NODE_USE_ENV_PROXY NO_PROXY SSL_CERT_FILE YARN_HTTPS_PROXY",
		},
		"decrypt": {
			Decrypt, false, nil,
			"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE DENO_CERT GIT_CONFIG_SYSTEM GRPC_DEFAULT_SSL_ROOTS_FILE_PATH HTTPS_PROXY JAVA_TOOL_OPTIONS " +
				"NODE_EXTRA_CA_CERTS NODE_USE_ENV_PROXY NO_PROXY REQUESTS_CA_BUNDLE SSL_CERT_FILE WGETRC YARN_HTTPS_PROXY",
		},
	} {
		plan := intercepting(t)
		plan.Rung, plan.Reroutes = c.rung, c.reroutes
		if got := changed(t, plan, append(noSettings(t), c.env...)); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestExceptionsAreKept(t *testing.T) {
	plan := tunnelling()
	plan.Observes = func(entry string) bool { return entry == ".seen.test" }
	ours := strings.Join(directHosts, ",")
	for own, want := range map[string]string{"corp.test, localhost": "corp.test," + ours, "*": "*", "a.test,.seen.test": "a.test," + ours} {
		env := apply(t, plan, Env{"NO_PROXY=" + own, "HTTP_PROXY=http://corp:1"})
		// Plain HTTP for a host that is taken out must not go to the user's proxy.
		if env.Get("NO_PROXY") != want || (env.Get("HTTP_PROXY") == proxyURL) != strings.Contains(own, "seen") {
			t.Errorf("%s became %v", own, env)
		}
	}
}

func TestEachClientGetsTheProxyThatItWouldHaveRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("names have no case here")
	}
	for own, want := range map[string][3]string{
		"HTTPS_PROXY=a":               {"a", "", "a"},
		"HTTPS_PROXY=a https_proxy=b": {"b", "b", "a"},
		"ALL_PROXY=c":                 {"c", "", ""},
		"HTTP_PROXY=d":                {},
	} {
		for i, agent := range []string{"curl/8.5.0", "Wget/1.21", "Go-http-client/1.1"} {
			if got := Env(strings.Fields(own)).ProxyFor(agent, "https"); got != want[i] {
				t.Errorf("%s with %s: %q", agent, own, got)
			}
		}
	}
}

func TestNoiseIsOnlyWhatOurVariablesCause(t *testing.T) {
	const (
		java = "Picked up JAVA_TOOL_OPTIONS: -Dhttps.proxyPort=1\r\n"
		node = "(node:7) [UNDICI-EHPA] Warning: EnvHttpProxyAgent is experimental, expect them to change at any time.\n" +
			"(Use `node --trace-warnings ...` to show where the warning was created)\n"
		kept = "(node:7) Warning: the program's own\n"
	)
	for own, want := range map[string]string{"": kept, javaVariable + "=-ea": java + kept} {
		if got := (Recipe{RoutesJava: true}).Noise(Env{own}).ReplaceAllString(java+node+kept, ""); got != want {
			t.Errorf("%q", got)
		}
	}
}

func TestEachClientKeepsItsOwnRootsAndGetsNoOthers(t *testing.T) {
	home, plan := t.TempDir(), intercepting(t)
	all := map[string][]byte{}
	root := func(name string) string {
		all[name] = lab.NewAuthority(name).PEM()
		return write(t, filepath.Join(home, name, "ca.pem"), all[name])
	}
	root("npm")
	root("git")
	write(t, filepath.Join(home, ".npmrc"), []byte("cafile=~/npm/ca.pem\r\n"))
	write(t, filepath.Join(home, ".gitconfig"), []byte("[include]\n\tpath = office\n"))
	write(t, filepath.Join(home, "office"), []byte("[http \"https://forge.test\"]\n\tsslCAInfo = \"~/git/ca.pem\"\n"))
	write(t, filepath.Join(home, "Library", "Application Support", "pip", "pip.conf"), []byte("[global]\ncert = "+root("pip")))
	write(t, filepath.Join(home, ".aws", "config"), []byte("[default]\nca_bundle = "+root("aws")+"\n[profile other]\nca_bundle = "+root("other")))
	write(t, filepath.Join(home, ".wgetrc"), []byte("tries = 3\nca-certificate = "+root("wget")))
	user := Env{"HOME=" + home, "SSL_CERT_FILE=" + root("openssl"), "CURL_CA_BUNDLE=" + root("curl"), "NODE_EXTRA_CA_CERTS=" + root("node")}
	if root("flag"); holds(user.Trusted(), all["flag"]) || !holds(user.Trusted(), all["npm"]) || !holds(user.Trusted(), all["curl"]) {
		t.Error("the roots of all clients together are wrong")
	}
	env := apply(t, plan, user)
	if wgetrc := string(read(t, env.Get("WGETRC"))); !strings.HasPrefix(wgetrc, "tries = 3\n") {
		t.Errorf("wgetrc:\n%s", wgetrc)
	}

	// Each line has a command, the one root that it has of the user's, and whether it has the CA.
	for command, want := range map[string]string{
		"terraform init":                   "openssl true",
		"curl":                             "curl true",
		"curl --cacert flag/ca.pem":        "flag false",
		"curl --pinnedpubkey sha256//AAAA": " false",
		"wget":                             "wget true",
		"node app.js":                      "node true",
		"node npm-cli.js ci":               "npm true",
		"python3 aws s3 ls":                "aws true",
		"python3 -m pip install":           "curl true", // For requests, CURL_CA_BUNDLE outranks pip's own setting.
		"python3 app.py":                   " true",
		"aria2c":                           " false",
		"git-remote-http origin https://forge.test/a": "git true",
	} {
		args := strings.Fields(command)
		if _, err := exec.LookPath("git"); err != nil && args[0] == "git-remote-http" {
			continue
		}
		roots := TrustOf(&process.Process{Program: args[0], Args: args, Env: env, Dir: home}, inspect.Target{Host: "forge.test", Port: 443}).Roots()
		got := ""
		for name, pem := range all {
			if holds(roots, pem) {
				got += name
			}
		}
		if got += fmt.Sprint(" ", holds(roots, plan.CA)); got != want {
			t.Errorf("%s has %q, want %q", command, got, want)
		}
	}
}

func TestCurlIsTakenWhereItWasTold(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, "smoke"), []byte("resolve = \"a.test:443:10.0.0.5\"\r\n"))
	for options, want := range map[string]string{
		"-sS":                                 "[]",
		"--resolve A.test:443:10.0.0.1,[::1]": "[10.0.0.1 ::1]",
		"--resolve +a.test:80:10.0.0.1":       "[]",
		"--resolve *:443:10.0.0.2":            "[10.0.0.2]",
		"--resolve a.test:443:10.0.0.1 --resolve *:443:10.0.0.2": "[10.0.0.1]",
		"-K smoke": "[10.0.0.5]",
		"--resolve a.test:443:10.0.0.1 --next --resolve a.test:443:10.0.0.2": "--resolve",
		"--interface eth1": "--interface",
	} {
		p := &process.Process{Program: "curl", Args: strings.Fields("curl " + options), Dir: home}
		if got, err := CurlAddresses(p, inspect.Target{Host: "a.test", Port: 443}); err == nil && fmt.Sprint(got) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, %v", options, got, err)
		}
	}
}

func TestJavaGoesDirectToEveryMetadataAddress(t *testing.T) {
	direct := strings.Split(splitOptions(apply(t, intercepting(t), nil).Get(javaVariable)).property(nonProxyHosts), "|")
	for _, host := range []string{"localhost", "127.*", "[::1]", "169.254.169.254", "168.63.129.16", "[fd00:ec2::254]"} {
		if !slices.Contains(direct, host) {
			t.Errorf("%s is not among %q", host, direct)
		}
	}
}

func TestJavaKeepsItsOwnRoots(t *testing.T) {
	home, corporate := t.TempDir(), lab.NewAuthority("Corp")
	store := write(t, filepath.Join(home, "lib", "security", "cacerts"), trust.Roots(corporate.Signer.Certificate).JKS())
	for _, own := range []string{"JAVA_HOME=" + home, javaVariable + "='-D" + trustStore + "=" + store + "' -D" + trustStore + "Password=pw"} {
		java := splitOptions(apply(t, intercepting(t), Env{own}).Get(javaVariable))
		if !holds(trust.FromJavaStore(read(t, java.property(trustStore)), ""), corporate.PEM()) || java.property(trustStore+"Password") == "pw" {
			t.Errorf("with %s: %v", own, java)
		}
	}
}

func TestJavaIsOnlyTunnelledIfItsStoreCannotBeRead(t *testing.T) {
	locked := write(t, filepath.Join(t.TempDir(), "store.p12"), lab.Bytes(1, 1000))
	for _, java := range []string{"-D" + trustStore + "=" + locked, "-D" + trustStore + "Type=Windows-ROOT"} {
		env := Env{javaVariable + "=" + java}
		recipe, err := intercepting(t).Prepare(env)
		if err != nil || strings.Count(env.With(recipe.Changes...).Get(javaVariable), trustStore) != 1 || !strings.Contains(strings.Join(recipe.Warnings, ""), "Java") {
			t.Errorf("%s: %+v, %v", java, recipe, err)
		}
	}
}

// Java's options survive being written and read again.
func FuzzJavaOptions(f *testing.F) {
	f.Add(`-Xmx1g "-Da=b c" -Db='say "hi"' -Dc="it's"`)
	f.Fuzz(func(t *testing.T, typed string) {
		words := splitOptions(typed)
		if again := splitOptions(words.String()); !slices.Equal(words, again) {
			t.Errorf("%q became %q", words, again)
		}
	})
}

func TestScript(t *testing.T) {
	changes := []Change{{"A", `it's 5% \`}, {"b", ""}}
	for shell, want := range map[Shell]string{
		Sh:         "export A='it'\\''s 5% \\';\nunset b;\n",
		Fish:       "set -gx A 'it\\'s 5% \\\\';\nset -e b; or true;\n",
		PowerShell: "$Env:A = 'it''s 5% \\';\nRemove-Item -ErrorAction SilentlyContinue Env:b;\n",
		Cmd:        "set \"A=it's 5% \\\"\nset \"b=\"\n",
		GitHub:     "A=it's 5% \\\nb=\n",
		Azure:      "##vso[task.setvariable variable=A]it's 5%AZP25 \\\n##vso[task.setvariable variable=b;preservecase=true]\n",
	} {
		if got, _ := shell.Script(nil, changes); got != want {
			t.Errorf("%s:\n%s", shell, got)
		}
	}
	if got, _ := PowerShell.Script(nil, []Change{{"A", "é\n"}}); got != "$Env:A = '' + [char]0x00E9 + '' + [char]0x000A + '';\n" {
		t.Errorf("PowerShell, which reads it in the console's code page:\n%s", got)
	}
	if got := UsersShell(Env{"SHELL=/usr/bin/fish"}); got != Fish {
		t.Errorf("UsersShell = %s", got)
	}
}
