//go:build parents && linux

// Package parents tests logins against a real Squid and MIT's KDC, on loopback. "make test-parents" runs it.
package parents

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const (
	realm    = "CORP.TEST"
	password = "CANARY-p@ss é"
	helpers  = "/usr/lib/squid/"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tlsmedic-e2e-")
	if err == nil {
		binary, err = e2e.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// An office has two sites that only its proxy can resolve, one with TLS and one without.
type office struct {
	*testing.T
	lab           *lab.Lab
	dir           string
	env           []string
	secure, plain string
	// proxy is Squid's URL.
	proxy string
	// rules go before the one that wants a login.
	rules string
}

func newOffice(t *testing.T) *office {
	// Squid gives up root before it reads these files, and a test's own folder lies in a private one.
	dir, err := os.MkdirTemp("", "tlsmedic-office-")
	if err != nil || os.Chmod(dir, 0o777) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	o := &office{T: t, lab: lab.Start(t), dir: dir}
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %d;", r.Method, len(body))
	})
	o.lab.Serve(&lab.Origin{IP: "127.0.0.2", Certificate: o.lab.Root.Issue("secure.test"), Handler: echo})
	go func() { _ = http.Serve(o.lab.Listen("127.0.0.3"), echo) }()
	o.lab.DNS.Set("proxy.corp.test", lab.At("127.0.0.1"))
	o.secure, o.plain = o.lab.URL("secure.test", "/"), "http://"+o.lab.HostPort("plain.test")+"/"
	o.write("hosts", "127.0.0.2 secure.test\n127.0.0.3 plain.test\n")
	o.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TLSMEDIC_DNS=" + o.lab.DNS.Addr, "SSL_CERT_FILE=" + o.write("roots.pem", string(o.lab.Root.PEM())),
		"KRB5_CONFIG=" + o.write("krb5.conf", "[libdefaults]\ndns_lookup_kdc = false\n"), "KRB5_KDC_PROFILE=" + os.DevNull,
		"KRB5CCNAME=FILE:" + o.path("tickets"), "KRB5RCACHEDIR=" + dir,
	}
	return o
}

func (o *office) path(name string) string { return filepath.Join(o.dir, name) }

func (o *office) write(name, text string) string {
	if err := os.WriteFile(o.path(name), []byte(text), 0o644); err != nil {
		o.Fatal(err)
	}
	return o.path(name)
}

func (o *office) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(e2e.Tool(o.T, name, "/usr/sbin/"+name), args...)
	cmd.Env, cmd.Dir = o.env, o.dir
	return cmd
}

func (o *office) must(stdin, name string, args ...string) {
	o.Helper()
	cmd := o.command(name, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		o.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// daemon starts a server, and waits until it listens on address.
func (o *office) daemon(address, name string, args ...string) {
	o.Helper()
	cmd := o.command(name, args...)
	if err := cmd.Start(); err != nil {
		o.Fatal(err)
	}
	o.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	lab.Eventually(o, nil, func() error { return e2e.Listening(address) })
}

func (o *office) spareAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		o.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// startKDC makes a realm with the user ann and the proxy's service, whose key goes into the file "keytab".
func (o *office) startKDC() {
	address := o.spareAddress()
	o.write("krb5.conf", strings.NewReplacer("REALM", realm, "ADDRESS", address, "DIR", o.dir).Replace(`[libdefaults]
default_realm = REALM
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
[realms]
REALM = {
  kdc = ADDRESS
  kdc_listen = ADDRESS
  kdc_tcp_listen = ADDRESS
  database_name = DIR/principals
  key_stash_file = DIR/stash
}
[logging]
kdc = FILE:DIR/kdc.log
`))
	o.must("", "kdb5_util", "create", "-s", "-P", "master")
	o.must("", "kadmin.local", "addprinc", "+requires_preauth", "-pw", password, "ann")
	o.must("", "kadmin.local", "addprinc", "-randkey", "HTTP/proxy.corp.test")
	o.must("", "kadmin.local", "ktadd", "-k", o.path("keytab"), "HTTP/proxy.corp.test")
	o.must("", "chmod", "644", o.path("keytab"))
	o.daemon(address, "krb5kdc", "-n")
}

// startSquid asks every client for a login, by each of the schemes that is given with its helper.
func (o *office) startSquid(schemes ...string) {
	address := o.spareAddress()
	config := "auth_param " + strings.Join(schemes, "\nauth_param ") + strings.NewReplacer("ADDRESS", address, "DIR", o.dir, "RULES", o.rules).Replace(`
http_port ADDRESS
RULES
acl users proxy_auth REQUIRED
http_access allow users
http_access deny all
hosts_file DIR/hosts
dns_nameservers 127.0.0.1
visible_hostname proxy.corp.test
cache deny all
logformat who %rm %>Hs %un %.9{Proxy-Authorization}>h
access_log stdio:DIR/access.log logformat=who
cache_log DIR/cache.log
pid_filename none
pinger_enable off
netdb_filename none
shutdown_lifetime 0 seconds
`)
	_, port, _ := net.SplitHostPort(address)
	o.proxy = "http://proxy.corp.test:" + port
	o.daemon(address, "squid", "-N", "-n", "tlsmedic"+port, "-f", o.write("squid.conf", config))
}

// run runs curl under tlsmedic, with a login file if login is not empty.
func (o *office) run(login string, curl ...string) (stdout, stderr string) {
	o.Helper()
	args := []string{"run", "--log-level", "debug", "--upstream-proxy", o.proxy}
	if login != "" {
		args = append(args, "--upstream-auth-file", o.write("login", login+"\n"))
	}
	cmd := o.command(binary, append(append(args, "--", e2e.Tool(o.T, "curl"), "-sSf", "--cacert", "roots.pem"), curl...)...)
	var said strings.Builder
	cmd.Stderr = &said
	out, _ := cmd.Output()
	if strings.Contains(said.String(), "CANARY") {
		o.Errorf("the password was shown:\n%s", &said)
	}
	return string(out), strings.Join(strings.Fields(said.String()), " ")
}

// wantThrough tries each kind of request as a run's first, and checks whom Squid took them to be from.
func (o *office) wantThrough(login, user string) {
	o.Helper()
	large := "@" + o.write("large", strings.Repeat("x", 300_000))
	for want, curl := range map[string][]string{
		"GET 0;GET 0;GET 0;GET 0;": {o.secure, o.plain, o.secure, o.plain},
		"GET 0;GET 0;GET 0;":       {o.plain, o.plain, o.secure},
		"POST 5;POST 5;":           {"-d", "hello", o.plain, o.plain},
		"POST 300000;":             {"--data-binary", large, o.plain},
	} {
		if got, stderr := o.run(login, curl...); got != want {
			o.Fatalf("%v gave %q: %s", curl, got, stderr)
		}
	}
	log, _ := os.ReadFile(o.path("access.log"))
	for _, method := range []string{"CONNECT", "GET", "POST"} {
		if !strings.Contains(strings.ToLower(string(log)), strings.ToLower(method+" 200 "+user)) {
			o.Errorf("Squid logged no %s of %s:\n%s", method, user, log)
		}
	}
}

func (o *office) wantRefusal(login, text string) {
	o.Helper()
	for _, url := range []string{o.secure, o.plain} {
		if got, stderr := o.run(login, url); got != "" || !strings.Contains(stderr, text) {
			o.Errorf("%s gave %q, and no word of %q: %s", url, got, text, stderr)
		}
	}
}
