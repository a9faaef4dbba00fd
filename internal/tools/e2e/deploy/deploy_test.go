// Package deploy checks the files in deploy/ with the programs that read them,
// and against the tlsmedic binary.
package deploy

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// patience bounds every wait. It is reached only when a test fails.
const patience = 45 * time.Second

// Set once, by TestMain.
var root, binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "tlsmedic-deploy")
	if err == nil {
		defer os.RemoveAll(dir)
		root, err = e2e.Root()
	}
	if err == nil {
		binary, err = e2e.Build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read returns a file of the repository.
func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	check(t, err)
	return string(data)
}

func readYAML(t *testing.T, name string, into any) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(read(t, name)), into))
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// command runs in the repository's root, with tlsmedic on PATH, and with none
// of this machine's proxy, CI or tlsmedic settings.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = root
	cmd.Env = []string{"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	return cmd
}

// output runs cmd, which must succeed, and returns its stdout.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

// launch runs a server until the test ends.
func launch(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it
		if t.Failed() {
			t.Logf("%s said:\n%.4000s", filepath.Base(cmd.Path), &log)
		}
	})
}

// start launches a server, and waits for its ready URL to answer.
func start(t *testing.T, cmd *exec.Cmd, ready string) {
	t.Helper()
	launch(t, cmd)
	lab.Eventually(lab.Within(t, patience), nil, func() error {
		_, err := get(http.DefaultClient, ready)
		return err
	})
}

func get(client *http.Client, url string) (string, error) {
	resp, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.500s", url, resp.Status, body)
	}
	return string(body), err
}

// freeAddresses returns two loopback addresses that nothing listens on.
func freeAddresses(t *testing.T) (first, second string) {
	t.Helper()
	a, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer a.Close()
	b, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer b.Close()
	return a.Addr().String(), b.Addr().String()
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

// wantServes starts "tlsmedic serve" with a deployment's settings, moved to
// loopback, and probes it as a container runtime would. It returns the admin address.
func wantServes(t *testing.T, settings map[string]string) string {
	t.Helper()
	_, admin := serveWith(t, settings)
	return admin
}

func serveWith(t *testing.T, settings map[string]string) (listen, admin string) {
	t.Helper()
	serve, listen, admin := serveCommand(t, settings)
	health := command(t, binary, "health")
	start(t, serve, "http://"+admin+"/readyz")
	_, port, _ := net.SplitHostPort(admin)
	health.Env = append(serve.Environ(), "TLSMEDIC_ADMIN=:"+port) // as the deployments spell it
	output(t, health)
	return listen, admin
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	body, err := get(http.DefaultClient, url)
	check(t, err)
	return body
}

// serveCommand moves a deployment's settings to loopback and a temporary state folder.
func serveCommand(t *testing.T, settings map[string]string) (serve *exec.Cmd, listen, admin string) {
	t.Helper()
	listen, admin = freeAddresses(t)
	serve = command(t, binary, "serve")
	for name, value := range settings {
		serve.Env = append(serve.Env, name+"="+value)
	}
	serve.Env = append(serve.Env, "TLSMEDIC_LISTEN="+listen, "TLSMEDIC_ADMIN="+admin, "TLSMEDIC_STATE_DIR="+t.TempDir())
	return serve, listen, admin
}

// wantNoStart checks that serve takes its settings for a mistake, which names a flag.
func wantNoStart(t *testing.T, settings map[string]string, flag string) {
	t.Helper()
	serve, _, _ := serveCommand(t, settings)
	var log strings.Builder
	serve.Stderr = &log
	check(t, serve.Start())
	defer time.AfterFunc(patience, func() { _ = serve.Process.Kill() }).Stop()
	if err := serve.Wait(); serve.ProcessState.ExitCode() != 2 {
		t.Errorf("serve ended with %v", err)
	}
	wantText(t, log.String(), flag)
}
