package e2e

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// commandLimit only ends a program that hangs.
const commandLimit = 3 * time.Minute

var binary string

// Main builds tlsmedic for [Agent.Run], and runs the tests.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "e2e")
	if err == nil {
		binary, err = Build(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	os.RemoveAll(dir)
}

// An Agent is a machine that runs builds in a lab: a folder, and none of this machine's proxy or trust settings.
type Agent struct {
	*testing.T
	*lab.Lab
	Dir string
	Env []string
}

// NewAgent returns an agent that trusts its lab's root.
func NewAgent(t *testing.T) *Agent {
	t.Parallel()
	a := &Agent{T: t, Lab: lab.Start(t), Dir: t.TempDir()}
	roots := a.Write("roots.pem", a.Root.PEM())
	a.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + a.Dir, "SSL_CERT_FILE=" + roots, "GIT_SSL_CAINFO=" + roots, "CHECKPOINT_DISABLE=1"}
	return a
}

// Path returns the path of a file in the agent's folder.
func (a *Agent) Path(name string) string { return filepath.Join(a.Dir, name) }

// Write makes a file in the agent's folder, and returns its path.
func (a *Agent) Write(name string, data []byte) string {
	a.Helper()
	if err := os.MkdirAll(filepath.Dir(a.Path(name)), 0o755); err != nil {
		a.Fatal(err)
	}
	if err := os.WriteFile(a.Path(name), data, 0o644); err != nil {
		a.Fatal(err)
	}
	return a.Path(name)
}

// Read returns a file of the agent's folder, or nil.
func (a *Agent) Read(name string) []byte {
	data, _ := os.ReadFile(a.Path(name))
	return data
}

func (a *Agent) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(a.Context(), commandLimit)
	a.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = a.Dir, a.Env, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// Sh runs a script with no proxy, and fails the test if that fails.
func (a *Agent) Sh(script string) {
	a.Helper()
	if out, err := a.command("sh", "-ec", script).CombinedOutput(); err != nil {
		a.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// SpareAddress returns an address on loopback for a server of another program.
func (a *Agent) SpareAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		a.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Start runs a server until the test ends, and returns once that listens on address.
func (a *Agent) Start(address string, args ...string) {
	a.Helper()
	log, err := os.Create(a.Path("server.log"))
	if err != nil {
		a.Fatal(err)
	}
	defer log.Close()
	cmd := a.command(args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		a.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // An early end shows below.
		close(exited)
	}()
	a.Cleanup(func() { <-exited })
	lab.Eventually(lab.Within(a, commandLimit), nil, func() error {
		select {
		case <-exited:
			a.Fatalf("%s has ended:\n%s", args[0], a.Read("server.log"))
		default:
		}
		return Listening(address)
	})
}

// A Run is what came of a command under "tlsmedic run".
type Run struct {
	Output string
	Err    error
	// Findings holds those of all hosts. Healed counts their healed faults.
	Findings []report.Finding
	Healed   int
}

func (r Run) String() string {
	return fmt.Sprintf("%v\n%s", r.Err, r.Output[max(0, len(r.Output)-3000):])
}

// Run runs "tlsmedic run" with more arguments.
func (a *Agent) Run(args ...string) (r Run) {
	a.Helper()
	out, err := a.command(append([]string{binary, "run", "--dns", a.DNS.Addr, "--report", "report.json"}, args...)...).CombinedOutput()
	r.Output, r.Err = string(out), err
	file, err := os.Open(a.Path("report.json"))
	if err != nil {
		a.Fatalf("%v: %v", err, r)
	}
	defer file.Close()
	written, err := report.Read(file)
	if err != nil {
		a.Fatal(err)
	}
	for _, host := range written.Hosts {
		for _, finding := range host.Findings {
			r.Findings, r.Healed = append(r.Findings, finding), r.Healed+finding.Healed
		}
	}
	return r
}
