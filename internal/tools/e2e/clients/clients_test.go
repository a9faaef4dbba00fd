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
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const (
	host        = "files.test"
	payloadSize = 4 << 20
	damageAt    = 1 << 20
)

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
	ctx, cancel := context.WithTimeout(j.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = j.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + j.dir}, j.env...)
	return cmd.CombinedOutput()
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

// attempt runs a client with one host intercepted. Even when that is another host, the bundle makes the client trust the lab.
func attempt(t *testing.T, prepare func(*job), link *lab.Link, intercept string) outcome {
	l := lab.Start(t)
	j := &job{T: t, dir: t.TempDir(), url: l.URL(host, ""), files: http.NewServeMux()}
	prepare(j)
	l.Site(host, &lab.Origin{Handler: j.files, Link: link, HTTP2: true})

	var o outcome
	o.output, o.err = j.command(append([]string{
		binary, "run", "--dns", l.DNS.Addr, "--ca-file", j.write("lab.pem", l.Root.PEM()),
		"--allow-to", host, "--intercept", intercept, "--report", "report.json", "--",
	}, j.args...)...)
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
		o := attempt(t, prepare, lab.Always(lab.FlipDown, damageAt), "other.test")
		named := regexp.MustCompile(`FAILED +` + host + `\S* +bad_record_mac`).Match(o.output)
		if o.err == nil || o.arrived || !named || len(o.damage) != 1 || o.damage[0].Count != 1 {
			t.Errorf("want one fault to fail it: %v, %+v\n%s", o.err, o.damage, o.output)
		}
	})
	heal(t, prepare)
}

// heal shows that a client succeeds when it is intercepted.
func heal(t *testing.T, prepare func(*job)) {
	t.Run("intercept", func(t *testing.T) {
		o := attempt(t, prepare, lab.Once(lab.FlipDown, damageAt), host)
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
