package clients_test

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// inside is a host that only tlsmedic's resolver knows, as host is one that only the company's proxy knows.
const inside = "inside.test"

// behindOwnProxy shows that a client whose own settings name a company's proxy is healed, and still
// goes through that proxy, and that other programs, and the hosts in NO_PROXY, still go direct.
func behindOwnProxy(t *testing.T, prepare func(*job), file, settings string, direct ...string) {
	l, link := lab.Start(t), lab.Once(lab.FlipDown, damageAt)
	j := &job{T: t, dir: t.TempDir(), url: l.URL(host, ""), files: http.NewServeMux()}
	prepare(j)
	origin := l.Site(inside, &lab.Origin{Handler: j.files, Link: link, Certificate: l.Root.Issue(host, inside, "other.test")})
	l.DNS.Set("other.test", lab.At(origin.IP))
	parent := l.NewParent(url.UserPassword("ci", "SECRET"))
	parent.DNS.Set(host, lab.At(origin.IP))
	written := []byte(strings.ReplaceAll(settings, "PROXY", "http://ci:SECRET@"+parent.URL.Host))
	j.write(file, written)
	j.env = append(j.env, "NO_PROXY="+inside)

	j.write("lab.pem", l.Root.PEM())
	run := append(j.sealed(l), binary, "run", "--dns", l.DNS.Addr, "--allow-to", "*.test", "--intercept", host, "--")
	for _, args := range [][]string{j.args, append(direct, l.URL(inside, "/")), {e2e.Tool(t, "curl"), "-sSo", "page", l.URL("other.test", "/")}} {
		output, err := j.command(slices.Concat(run, args)...)
		if err != nil || !bytes.Contains(output, []byte("tlsmedic: 1 host")) || bytes.Contains(output, []byte("SECRET")) {
			t.Errorf("%s: %v\n%s", args, err, output)
		}
	}
	if after, _ := os.ReadFile(j.path(file)); !j.arrived() || link.Hits() != 1 || !bytes.Equal(after, written) {
		t.Errorf("arrived %v after %d faults, and %s holds:\n%s", j.arrived(), link.Hits(), file, after)
	}
}

func TestProxyInGitsSettings(t *testing.T) {
	git := e2e.Tool(t, "git")
	behindOwnProxy(t, gitClone(git), ".gitconfig", "[http]\nproxy = PROXY\n", git, "ls-remote")
}

func TestProxyInNpmsSettings(t *testing.T) {
	npm := e2e.Tool(t, "npm")
	behindOwnProxy(t, npmInstall(npm), ".npmrc", npmSettings+"https-proxy=PROXY\n", npm, "view", "demo", "--registry")
}

func TestQuietHidesWhatJavaSaysOfOurOptions(t *testing.T) {
	j := &job{T: t, dir: t.TempDir()}
	output, err := j.command(binary, "run", "--quiet", "--intercept", host, "--", "sh", "-c", `"$0" --version >/dev/null; echo own >&2`, e2e.Tool(t, "java"))
	if err != nil || string(output) != "own\n" {
		t.Errorf("%v: %s", err, output)
	}
}
