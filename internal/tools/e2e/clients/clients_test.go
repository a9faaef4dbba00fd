// Package clients_test runs real programs under "tlsmedic run", against an origin whose link damages downloads.
package clients_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

const (
	host        = "files.test"
	payloadSize = 4 << 20
	damageAt    = 1 << 20
)

// headline is the README's prefix.
var headline = []string{"--intercept", "auto", "--rerun", "3"}

// binary is the tlsmedic under test.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "clients")
	if err != nil {
		log.Fatal(err)
	}
	if binary, err = e2e.Build(dir); err != nil {
		log.Fatal(err)
	}
	m.Run()
	os.RemoveAll(dir)
}

func payload() []byte { return lab.Bytes(1, payloadSize) }

// A job is one use of a client: its home folder, and the origin that it downloads from.
type job struct {
	*testing.T
	dir string
	// url is the origin's, and files is what it serves.
	url   string
	files *http.ServeMux
	env   []string
	// args is the command, which must leave the payload in a file that output matches.
	args   []string
	output string
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

func (j *job) write(name string, data []byte) string {
	j.Helper()
	if err := os.MkdirAll(filepath.Dir(j.path(name)), 0o700); err != nil {
		j.Fatal(err)
	}
	if err := os.WriteFile(j.path(name), data, 0o600); err != nil {
		j.Fatal(err)
	}
	return j.path(name)
}

func (j *job) serve(path string, data []byte) { j.files.Handle(path, lab.File(data)) }

func (j *job) serveJSON(path, text string) {
	j.files.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(text))
	})
}

// command runs in the job's folder, with none of this machine's proxy or trust settings.
func (j *job) command(args ...string) (output []byte, err error) {
	return j.prepare(args...).CombinedOutput()
}

func (j *job) prepare(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(j.Context(), 2*time.Minute)
	j.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = j.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + j.dir}, j.env...)
	return cmd
}

// arrived reports whether the client has left the payload.
func (j *job) arrived() bool {
	matches, _ := filepath.Glob(j.path(j.output))
	if len(matches) != 1 {
		return false
	}
	got, _ := os.ReadFile(matches[0])
	return bytes.Equal(got, payload())
}

// An outcome is what came of a job.
type outcome struct {
	output  []byte
	err     error
	arrived bool
	damage  []report.Finding
}

// sealed returns the start of a command line that runs on a machine of the job's own: its system trusts only the
// lab's root, and its hosts file leads to the lab's first site. So a client works there with no proxy.
func (j *job) sealed(l *lab.Lab, names ...string) []string {
	j.write(".machine/hosts", []byte("127.0.0.1 localhost "+strings.Join(names, " ")+"\n"))
	j.write(".machine/resolv.conf", []byte("nameserver 127.0.0.1\n"))
	j.write(".machine/certs/ca-certificates.crt", l.Root.PEM())
	j.write(".machine/certs/java/cacerts", trust.Roots(l.Root.Signer.Certificate).JKS())
	j.env = append(j.env, "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt", "XDG_STATE_HOME="+j.path(".machine"))
	const mount = `cd .machine; mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf; mount --bind certs /etc/ssl/certs; cd ..; exec "$@"`
	return append(unshare(j.T), "sh", "-ec", mount, "sh")
}

func unshare(t *testing.T) []string {
	args := []string{e2e.Tool(t, "unshare"), "--mount", "--propagation=private"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	return args
}

// attempt runs a client under these flags.
func attempt(t *testing.T, prepare func(*job), link *lab.Link, flags ...string) outcome {
	t.Parallel()
	l := lab.Start(t)
	j := &job{T: t, dir: t.TempDir(), url: l.URL(host, ""), files: http.NewServeMux()}
	prepare(j)
	l.Site(host, &lab.Origin{Handler: j.files, Link: link, HTTP2: true})

	var o outcome
	o.output, o.err = j.command(slices.Concat(j.sealed(l, host), []string{binary, "run", "--report", "report.json"}, flags, []string{"--"}, j.args)...)
	if link.Hits() == 0 {
		t.Fatalf("no download was damaged:\n%s", o.output)
	}
	o.arrived = j.arrived()
	var r report.Report
	if data, err := os.ReadFile(j.path("report.json")); err != nil || json.Unmarshal(data, &r) != nil || len(r.Hosts) != 1 {
		t.Fatalf("want a report on one host, got %s (%v):\n%s", data, err, o.output)
	}
	for _, finding := range r.Hosts[0].Findings {
		if finding.Kind == inspect.BadRecordMAC {
			o.damage = append(o.damage, finding)
		}
	}
	return o
}

// try shows that a client fails through a tunnel, with a verdict that names the host, and succeeds when intercepted.
func try(t *testing.T, prepare func(*job)) {
	t.Run("tunnel", func(t *testing.T) {
		o := attempt(t, prepare, lab.Always(lab.FlipDown, damageAt), "--allow-to", host)
		named := regexp.MustCompile(`FAILED +` + host + `\S* +bad_record_mac`).Match(o.output)
		if o.err == nil || o.arrived || !named || len(o.damage) != 1 || o.damage[0].Count != 1 {
			t.Errorf("want one fault to fail it: %v, %+v\n%s", o.err, o.damage, o.output)
		}
	})
	heal(t, prepare)
	t.Run("the README's prefix", func(t *testing.T) {
		if o := attempt(t, prepare, lab.Times(2, lab.FlipDown, damageAt), headline...); o.err != nil || !o.arrived {
			t.Errorf("want it healed by a rerun: %v, arrived %v\n%s", o.err, o.arrived, o.output)
		}
	})
	same(t, prepare)
}

// heal shows that a client succeeds when it is intercepted.
func heal(t *testing.T, prepare func(*job)) {
	t.Run("intercept", func(t *testing.T) {
		o := attempt(t, prepare, lab.Once(lab.FlipDown, damageAt), "--intercept", host)
		if o.err != nil || !o.arrived || len(o.damage) != 1 || o.damage[0].Healed != 1 {
			t.Errorf("want one fault healed: %v, arrived %v, %+v\n%s", o.err, o.arrived, o.damage, o.output)
		}
	})
}

// goTool is e2e.Tool for a program that is written in Go.
func goTool(t *testing.T, name string) string {
	if runtime.GOOS != "linux" {
		t.Skip("before Go 1.27, only on Linux does a Go program read SSL_CERT_FILE")
	}
	return e2e.Tool(t, name)
}
