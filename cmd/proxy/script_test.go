package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// programs are what the test binary can play in a script.
var programs = map[string]func(){"tlsmedic": main, "fetch": fetchMain, "printenv": printenvMain}

func TestMain(m *testing.M) { testscript.Main(m, programs) }

// TestScripts runs testdata/script. Each script has a lab of its own: $SITE is
// the URL of its one origin, and SSL_CERT_FILE names the root that signed for it.
func TestScripts(t *testing.T) {
	// Under nohup the programs would inherit that SIGHUP is ignored. A signal that is caught has its default in a child.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	testscript.Run(t, scriptParams("testdata/script"))
}

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "site": site, "parent": startParent, "gateway": gateway, "await": await, "addresses": addresses,
			"daemon": startDaemon, "source": source, "contains": contains, "finish": finish,
		},
	}
}

const siteName = "files.test"

type (
	labKey    struct{}
	finishKey struct{}
)

func setUp(env *testscript.Env) error {
	l := lab.New()
	env.Defer(l.Close)
	env.Values[labKey{}], env.Values[finishKey{}] = l, make(chan struct{}, 1)
	env.Setenv("HOME", env.WorkDir)
	env.Setenv("SHELL", "sh")
	env.Setenv("SITE", l.URL(siteName, ""))
	env.Setenv("SSL_CERT_FILE", env.WorkDir+"/roots.pem")
	env.Setenv("TLSMEDIC_DNS", l.DNS.Addr)
	env.Setenv("TLSMEDIC_STATE_DIR", env.WorkDir+"/state")
	env.Setenv("TLSMEDIC_LISTEN", "127.0.0.1:0")
	env.Setenv("TLSMEDIC_ADMIN", "127.0.0.1:0")
	env.Setenv("TLSMEDIC_ASSUME_TRUSTED", "1") // fetch reads SSL_CERT_FILE on every system
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return os.WriteFile(env.Getenv("SSL_CERT_FILE"), l.Root.PEM(), 0o600)
}

// "status CODE PROGRAM ARG..." runs a program, which must exit with that code or, if it is negative, die of that signal.
func status(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = exit.ExitCode()
		if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			code = -int(wait.Signal())
		}
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// "site [N]" serves 2 MiB at $SITE, and damages the first N downloads. A request
// for /slow makes the file "started", and is answered after the command "finish".
func site(ts *testscript.TestScript, _ bool, args []string) {
	var link *lab.Link
	if damaged, err := strconv.Atoi(strings.Join(args, "")); err == nil {
		link = lab.Times(damaged, lab.FlipDown, 1<<20)
	}
	started, finished := ts.MkAbs("started"), ts.Value(finishKey{}).(chan struct{})
	file := lab.File(lab.Bytes(1, 2<<20))
	ts.Value(labKey{}).(*lab.Lab).Site(siteName, &lab.Origin{
		Link: link,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				_ = os.WriteFile(started, nil, 0o600)
				select {
				case <-finished:
				case <-r.Context().Done():
				}
			}
			if r.URL.Path != "/short" {
				file.ServeHTTP(w, r)
			}
		}),
	})
}

// "finish" lets the site answer one request for /slow.
func finish(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Value(finishKey{}).(chan struct{}) <- struct{}{}
}

// "parent USER PASSWORD" starts a proxy at $PARENT, which alone can resolve outside.test, the host of $OUTSIDE.
func startParent(ts *testscript.TestScript, _ bool, args []string) {
	l := ts.Value(labKey{}).(*lab.Lab)
	origin := l.Site(siteName, &lab.Origin{Certificate: l.Root.Issue(siteName, "outside.test")})
	parent := l.NewParent(url.UserPassword(args[0], args[1]))
	parent.DNS.Set("outside.test", lab.At(origin.IP))
	ts.Setenv("PARENT", parent.URL.Host)
	ts.Setenv("OUTSIDE", l.URL("outside.test", "/"))
}

// "gateway" starts a Pushgateway at $GATEWAY, which keeps what it gets in the file "pushed".
func gateway(ts *testscript.TestScript, _ bool, _ []string) {
	pushed := ts.MkAbs("pushed")
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = os.WriteFile(pushed, body, 0o600)
	}))
	ts.Defer(server.Close)
	ts.Setenv("GATEWAY", server.Listener.Addr().String())
}

// "await FILE [TEXT]" waits until the file exists and holds the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	lab.Eventually(scriptTest{ts}, nil, func() error {
		data, err := os.ReadFile(ts.MkAbs(args[0]))
		if err == nil && !bytes.Contains(data, []byte(strings.Join(args[1:], " "))) {
			return fmt.Errorf("the file holds:\n%s", data)
		}
		return err
	})
}

// A scriptTest is a script as a [lab.Test]. A failure names the script's line, so there is no helper to mark.
type scriptTest struct{ *testscript.TestScript }

func (scriptTest) Helper() {}

// "addresses LOG" waits for serve to be ready, and sets $PROXY and $ADMIN to its addresses.
func addresses(ts *testscript.TestScript, _ bool, args []string) {
	await(ts, false, []string{args[0], `"msg":"ready"`})
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		var fields struct{ Proxy, Admin string }
		if json.Unmarshal([]byte(line), &fields) == nil && fields.Proxy != "" {
			ts.Setenv("PROXY", strings.TrimPrefix(fields.Proxy, "http://"))
			ts.Setenv("ADMIN", strings.TrimPrefix(fields.Admin, "http://"))
		}
	}
}

// "daemon LOG FLAG..." runs serve until the script ends, and sets $PROXY and $ADMIN to its addresses.
func startDaemon(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	defer log.Close()
	ts.Check(ts.Exec("printenv"))
	serve := exec.Command("tlsmedic", append([]string{"serve"}, args[1:]...)...)
	serve.Dir, serve.Env, serve.Stderr = ts.MkAbs("."), slices.Collect(variables(ts.ReadFile("stdout"))), log
	ts.Check(serve.Start())
	ts.Defer(func() {
		_ = serve.Process.Kill()
		_ = serve.Wait()
	})
	addresses(ts, false, args[:1])
}

// "source FILE" sets the variables of a file of NAME=value lines.
func source(ts *testscript.TestScript, _ bool, args []string) {
	for variable := range variables(ts.ReadFile(args[0])) {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

func variables(lines string) iter.Seq[string] {
	return strings.SplitSeq(strings.TrimSpace(lines), "\n")
}

// "contains FILE PART" checks that the one file holds the whole of the other.
func contains(ts *testscript.TestScript, _ bool, args []string) {
	if !strings.Contains(ts.ReadFile(args[0]), ts.ReadFile(args[1])) {
		ts.Fatalf("%s lacks the text of %s", args[0], args[1])
	}
}
