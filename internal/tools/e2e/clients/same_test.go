package clients_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// An effect is all that a command has done.
type effect struct {
	Code     int
	Stdout   string
	Files    map[string]string
	Requests []string
	// ThroughParent says that some of its traffic went to the company's proxy.
	ThroughParent bool
}

var (
	// volatile matches the files that are the test's own, or that differ between any two runs.
	volatile = regexp.MustCompile(`^\.machine/|^\.npm/|/telemetry/|\.git/(index|logs/)|\.yarn/|_remote\.repositories$`)
	// timings matches what a client says of its speed.
	timings = regexp.MustCompile(`(?m)\b[\d.]+ ?(m?s|[kM]?B/s)\b( \d+ms)?|Finished at: .*$|^Progress.*$`)
)

// A network is a healthy one, with a company's proxy that is used only by a client which is told of it.
type network struct {
	*job
	machine []string
	origins []*lab.Origin
	parent  *lab.Parent
}

// private is a host whose certificate comes from the company's own root, in company.pem.
const private = "private.test"

func newNetwork(t *testing.T, prepare func(*job)) *network {
	l, company := lab.Start(t), lab.NewAuthority("Company")
	n := &network{job: &job{T: t, dir: t.TempDir(), url: l.URL(host, ""), files: http.NewServeMux()}, parent: l.NewParent(url.UserPassword("ci", "pw"))}
	prepare(n.job)
	n.origins = []*lab.Origin{
		l.Site(host, &lab.Origin{Handler: n.files, HTTP2: true, Certificate: l.Root.Issue(host, assets)}),
		l.Serve(&lab.Origin{IP: "127.0.0.2", Handler: n.files, Certificate: company.Issue(private, host)}),
	}
	n.parent.DNS.Set(host, lab.At("127.0.0.1"))
	n.machine = n.sealed(l, host, assets, "\n127.0.0.2", private)
	n.write("company.pem", company.PEM())
	n.env = append(n.env, "PORT="+fmt.Sprint(l.Port), "PARENT="+n.parent.URL.String(), "GATE="+n.parent.URL.Host)
	return n
}

func (n *network) observe(prefix ...string) effect {
	var seen [2]int
	for i, origin := range n.origins {
		seen[i] = len(origin.Requests())
	}
	served := n.parent.Served.Load()
	cmd := n.prepare(slices.Concat(n.machine, prefix, n.args)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	n.Logf("%q: %s", prefix, &stderr)

	e := effect{Code: cmd.ProcessState.ExitCode(), Stdout: timings.ReplaceAllString(string(stdout), ""), Files: map[string]string{}, ThroughParent: n.parent.Served.Load() > served}
	for i, origin := range n.origins {
		for _, r := range origin.Requests()[seen[i]:] {
			e.Requests = append(e.Requests, fmt.Sprint(origin.IP, " ", r.Proto, " ", r.Method, " ", r.Host, r.RequestURI))
		}
	}
	slices.Sort(e.Requests)
	_ = fs.WalkDir(os.DirFS(n.dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(n.path(path)); err == nil && !volatile.MatchString(path) {
			e.Files[path] = fmt.Sprintf("%.8x", sha256.Sum256(data))
		}
		return nil
	})
	return e
}

// compare runs the job's command with no prefix, with "run" and with each further one, and then again with none. Each starts from the same files.
func (n *network) compare(wantCode int, more ...[]string) {
	start := filepath.Join(n.TempDir(), "start")
	if err := os.CopyFS(start, os.DirFS(n.dir)); err != nil {
		n.Fatal(err)
	}
	want := []effect{n.observe(), n.observe()}
	if want[0].Code != wantCode {
		n.Fatalf("with no prefix: %+v", want[0])
	}
	for _, flags := range slices.Concat([][]string{nil, headline}, more) {
		if os.RemoveAll(n.dir) != nil || os.CopyFS(n.dir, os.DirFS(start)) != nil {
			n.Fatal("the files cannot be put back")
		}
		got := []effect{n.observe(slices.Concat([]string{binary, "run"}, flags, []string{"--"})...), n.observe()}
		if diff := cmp.Diff(want, got); diff != "" {
			n.Errorf("run %s changes the command, or the next (-without +with):\n%s", flags, diff)
		}
	}
}

// same shows that the prefix changes nothing for a client: on its own, and where a variable that only some clients read names a proxy.
func same(t *testing.T, prepare func(*job)) {
	for name, variable := range map[string]string{"direct": "UNREAD", "in an office": "HTTPS_PROXY"} {
		t.Run("same "+name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, prepare)
			n.env = append(n.env, variable+"="+n.parent.URL.String())
			n.compare(0)
		})
	}
}

// assets is a host of the "downloads" preset.
const assets = "release-assets.githubusercontent.com"

// TestSameSetUps has scripts that lean on what the prefix could disturb. None minds a decrypted host either, unless it is gentle.
func TestSameSetUps(t *testing.T) {
	for _, tool := range []string{"curl", "wget", "git", "python3", "java"} {
		e2e.Tool(t, tool)
	}
	const (
		file, ownFile = " https://" + host + ":$PORT/file", " https://" + private + ":$PORT/file"
		curl          = "curl -sSf -o out"
		python        = `python3 -c "import sys, urllib.request as r; r.urlretrieve(sys.argv[1], 'out')"`
		ownRemote     = " ls-remote https://" + private + ":$PORT/"
	)
	for name, c := range map[string]struct {
		// user is what the user has set, before the prefix.
		user, script string
		code         int
		gentle       bool
	}{
		"a pipe in and out":          {script: "echo a b | { read -r a b; curl -sSf" + file + " | cksum; echo $b; }"},
		"a failure of its own":       {script: curl + file + "; echo >> tries; echo 'Opening and ending tag mismatch' >&2; exit 3", code: 3},
		"another address":            {script: curl + " --cacert company.pem --resolve " + host + ":$PORT:127.0.0.2" + file},
		"another host":               {script: curl + " --cacert company.pem --connect-to ::" + private + ":" + file},
		"roots on the command line":  {script: curl + " --cacert /etc/ssl/certs/ca-certificates.crt" + file},
		"curl's roots":               {user: "CURL_CA_BUNDLE=company.pem", script: curl + ownFile + " && ! wget -q -t1" + ownFile + " && ! " + python + ownFile},
		"Node's roots":               {user: "NODE_EXTRA_CA_CERTS=company.pem", script: curl + ownFile, code: 60},
		"git's roots for a command":  {script: "git -c http.sslCAInfo=company.pem" + ownRemote},
		"git's roots from a script":  {script: "git config --global http.sslCAInfo $PWD/company.pem; git" + ownRemote},
		"a cleared environment":      {script: `env -i https_proxy=$https_proxy /usr/bin/` + curl + " https://" + assets + ":$PORT/file"},
		"a script's own proxy":       {script: "HTTPS_PROXY=$PARENT " + curl + file},
		"its exceptions":             {user: "no_proxy=.test", script: "https_proxy=$PARENT " + curl + file, gentle: true},
		"a proxy for all, in Python": {user: "https_proxy=$PARENT", script: python + file},
		"a login after a 407":        {user: "https_proxy=$GATE", script: curl + " --proxy-anyauth -U ci:pw" + file},
		"a dead plain server":        {script: "curl -sS -o out http://" + private + ":1/app.tgz", code: 7},
		"Java's version":             {script: "java -version 2>&1 | head -1", gentle: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, func(j *job) {
				j.serve("/file", lab.Bytes(1, 100<<10))
				j.serve("/info/refs", nil)
				j.serve("/HEAD", []byte("ref: refs/heads/main\n"))
				j.args = []string{"sh", "-c", c.script}
			})
			if c.user != "" {
				n.env = append(n.env, strings.NewReplacer("$PARENT", n.parent.URL.String(), "$GATE", n.parent.URL.Host).Replace(c.user))
			}
			if c.gentle {
				n.compare(c.code)
			} else {
				n.compare(c.code, []string{"--intercept", "all"})
			}
		})
	}
}
