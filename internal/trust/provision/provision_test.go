package provision

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// memoryStore is a system's store that is nobody's.
type memoryStore struct {
	roots  []*x509.Certificate
	denied error
}

func (m *memoryStore) List() []*x509.Certificate { return slices.Clone(m.roots) }

func (m *memoryStore) Trusts(root *x509.Certificate) bool {
	return slices.ContainsFunc(m.roots, root.Equal)
}

func (m *memoryStore) Add(a *ca.Authority) (string, error) {
	if m.denied == nil {
		m.roots = append(m.roots, a.Root)
	}
	return "memory", m.denied
}

func (m *memoryStore) Remove(roots []*x509.Certificate) error {
	m.roots = slices.DeleteFunc(m.roots, func(root *x509.Certificate) bool { return slices.ContainsFunc(roots, root.Equal) })
	return nil
}

func onWindows(t *testing.T, hosts ...string) (Settings, *memoryStore) {
	system := new(memoryStore)
	return Settings{Scope: ca.Scope{Hosts: hosts}, StateDir: t.TempDir(), system: system, goos: "windows"}, system
}

func open(t *testing.T, provide func(Settings) (*CA, error), s Settings) *CA {
	t.Helper()
	c, err := provide(s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func mustTrust(t *testing.T, s Settings) Trusted {
	t.Helper()
	trusted, err := Trust(s)
	if err != nil {
		t.Fatal(err)
	}
	return trusted
}

var loopback = netip.MustParseAddr("127.0.0.1")

// goHello returns what this Go's TLS client sends.
func goHello(t *testing.T) inspect.Hello {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, &tls.Config{ServerName: "a.test"}).Handshake() //nolint:errcheck // it gets no answer
	sent := make([]byte, 16<<10)
	n, _ := server.Read(sent)
	hello, err := inspect.ParseHello(sent[:n])
	if err != nil {
		t.Fatal(err)
	}
	return hello
}

func TestAClientThatAsksTheSystemIsSparedUntilTheSystemTrusts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := onWindows(t, "a.test")
		daemon, hello := open(t, ForServe, s), goHello(t)
		if daemon.TrustedBy(loopback, hello) || !strings.Contains(strings.Join(daemon.Notes, ""), `run "tlsmedic trust"`) {
			t.Errorf("a Go program would be broken: %q", daemon.Notes)
		}
		if !daemon.TrustedBy(loopback, inspect.Hello{EncryptThenMAC: true}) || !daemon.TrustedBy(netip.MustParseAddr("192.0.2.1"), hello) {
			t.Error("OpenSSL, or a client on another machine, would not be healed")
		}

		s.Scope = ca.Scope{}
		mustTrust(t, s)
		time.Sleep(2 * recheckTime)
		if !daemon.TrustedBy(loopback, hello) {
			t.Error("the daemon did not notice that its CA is trusted")
		}
		if removed, err := Distrust(s); len(removed) != 1 || err != nil {
			t.Errorf("removed %d: %v", len(removed), err)
		}
		time.Sleep(2 * recheckTime)
		if daemon.TrustedBy(loopback, hello) {
			t.Error("the daemon did not notice that its CA is gone")
		}
	})
}

func TestJavaThatIsToldToAskTheSystemIsSparedToo(t *testing.T) {
	for options, want := range map[string]bool{
		"-Xmx1g": true,
		"-Xmx1g -Djavax.net.ssl.trustStoreType=Windows-ROOT": false,
		"-Djavax.net.ssl.trustStoreType=KeychainStore":       false,
	} {
		t.Setenv("MAVEN_OPTS", options)
		s, _ := onWindows(t, "a.test")
		c := open(t, ForRun, s)
		if c.TrustedBy(loopback, inspect.Hello{StatusRequestV2: true}) != want || !c.TrustedBy(loopback, inspect.Hello{EncryptThenMAC: true}) {
			t.Errorf("%s: Java must be intercepted: %v, and OpenSSL always", options, want)
		}
	}
}

func TestEveryClientIsInterceptedOnLinuxOrWhenTheUserSaysSo(t *testing.T) {
	linux, _ := onWindows(t, "a.test")
	assumed := linux
	linux.goos, assumed.AssumeTrusted = "linux", true
	for _, s := range []Settings{linux, assumed} {
		if c := open(t, ForRun, s); !c.TrustedBy(loopback, goHello(t)) || len(c.Notes) > 0 {
			t.Errorf("%+v: %q", s, c.Notes)
		}
	}
}

func TestRunAndServeUseTheTrustedCAIfItCoversTheirHosts(t *testing.T) {
	s, system := onWindows(t, "a.test", "b.test")
	trusted := mustTrust(t, s)
	s.Scope.Hosts, s.TrustCA = []string{"x.a.test"}, true
	for _, provide := range []func(Settings) (*CA, error){ForRun, ForServe} {
		c := open(t, provide, s)
		c.Close()
		if !c.Authority.Root.Equal(trusted.Authority.Root) || len(c.Notes) > 0 || len(system.roots) != 1 {
			t.Errorf("got %s, and the system has %d roots: %q", c.Authority.Root.Subject, len(system.roots), c.Notes)
		}
	}

	s.Scope, s.TrustCA = ca.Scope{All: true}, false
	if c := open(t, ForRun, s); c.Authority.Root.Equal(trusted.Authority.Root) || !strings.Contains(strings.Join(c.Notes, ""), "--intercept all") {
		t.Errorf("for more hosts: %q", c.Notes)
	}
	if wider := mustTrust(t, s); wider.Replaced != 1 || !slices.EqualFunc(system.roots, []*x509.Certificate{wider.Authority.Root}, (*x509.Certificate).Equal) {
		t.Errorf("the system has %d roots after a change of hosts", len(system.roots))
	}
}

func TestTrustCALeavesOnlyWhatOthersNeed(t *testing.T) {
	ended := exec.Command(os.Args[0], "-test.run=^$")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	s, system := onWindows(t, "a.test")
	s.TrustCA = true
	killed := &x509.Certificate{Raw: []byte("killed"), Subject: pkix.Name{OrganizationalUnit: []string{"process " + strconv.Itoa(ended.Process.Pid)}}}
	lasting := &x509.Certificate{Raw: []byte("lasting")}
	running := open(t, ForRun, s)
	system.roots = append(system.roots, killed, lasting)

	c := open(t, ForRun, s)
	if !c.TrustedBy(loopback, goHello(t)) || len(c.Notes) > 0 {
		t.Errorf("the run's CA is not trusted: %q", c.Notes)
	}
	if err := c.Close(); err != nil || !slices.Equal(system.roots, []*x509.Certificate{running.Authority.Root, lasting}) {
		t.Errorf("%d roots are left: %v", len(system.roots), err)
	}
	if stored := s.store().List(); len(stored) > 0 {
		t.Error("a run's key reached the disk")
	}
}

func TestARunThatMayNotChangeTheStoreDoesNoHarm(t *testing.T) {
	s, system := onWindows(t, "a.test")
	s.TrustCA, system.denied = true, errors.New("access is denied")
	if c := open(t, ForRun, s); c.TrustedBy(loopback, goHello(t)) || !strings.Contains(strings.Join(c.Notes, ""), "access is denied") {
		t.Errorf("%q", c.Notes)
	}
}
