// Package servers_test keeps the five promises against nginx and Apache, with curl as the client.
package servers_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const host = "files.test"

var file = lab.Bytes(1, 6<<20)

func TestMain(m *testing.M) { e2e.Main(m) }

type site struct{ *e2e.Agent }

// newSite writes the files that either server needs.
func newSite(t *testing.T) site {
	e2e.Tool(t, "curl")
	s := site{e2e.NewAgent(t)}
	s.writeIdentity("server.pem", host, x509.ExtKeyUsageServerAuth)
	s.writeIdentity("client.pem", "client", x509.ExtKeyUsageClientAuth)
	// Apache gives no strong ETag to a file that is younger than a second.
	if err := os.Chtimes(s.Write("www/file", file), time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	s.Write("www/private/page", []byte("for clients with a certificate"))
	// Started as root, a server reads them as another user.
	for _, dir := range []string{s.Dir, s.Path("..")} {
		if err := os.Chmod(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s site) writeIdentity(name, subject string, usage x509.ExtKeyUsage) {
	identity := s.Root.IssueWith(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{usage} }, subject)
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	if err != nil {
		s.Fatal(err)
	}
	s.Write(name, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
}

// curl runs with the host intercepted. Options are parted by spaces.
func (s site) curl(options, path string, flags ...string) e2e.Run {
	s.Helper()
	os.Remove(s.Path("out"))
	return s.Run(slices.Concat(flags, []string{"--intercept", host, "--", "curl", "-sS", "-o", "out", s.URL(host, path)}, strings.Fields(options))...)
}

func eachProtocol(t *testing.T, test func(s site, option string)) {
	t.Parallel()
	for _, option := range []string{"--http1.1", "--http2"} {
		t.Run(option, func(t *testing.T) { test(newSite(t), option) })
	}
}

func (s site) wantHealed(option string) {
	s.Helper()
	if r := s.curl(option, "/file"); r.Err != nil || r.Healed < 2 || !bytes.Equal(s.Read("out"), file) {
		s.Errorf("%d faults healed: %v", r.Healed, r)
	}
}
