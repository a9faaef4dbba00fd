// Package authority_test puts tlsmedic's CA before the verifiers that are stricter than Go's.
package authority_test

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// python makes the checks that are the default from Python 3.13 on.
const python = `
import socket, ssl, sys
context = ssl.create_default_context(cafile="root.pem")
context.verify_flags |= ssl.VERIFY_X509_STRICT
context.wrap_socket(socket.create_connection(("127.0.0.1", int(sys.argv[2])), 10), server_hostname=sys.argv[1]).close()
`

const java = `
import java.io.FileInputStream;
import java.security.KeyStore;
import java.security.cert.*;
import javax.net.ssl.*;

class Verify {
  static X509Certificate read(String file) throws Exception {
    return (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(file));
  }

  public static void main(String[] folders) throws Exception {
    for (String folder : folders) {
      KeyStore roots = KeyStore.getInstance("JKS");
      roots.load(null);
      roots.setCertificateEntry("root", read(folder + "/root.pem"));
      TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
      trust.init(roots);
      X509Certificate[] chain = {read(folder + "/leaf.pem"), read(folder + "/signer.pem")};
      ((X509TrustManager) trust.getTrustManagers()[0]).checkServerTrusted(chain, "ECDHE_ECDSA");
    }
  }
}
`

// A sample is one host's chain, with root.pem, signer.pem and leaf.pem in dir.
type sample struct {
	host, dir string
	chain     *tls.Certificate
}

func samples(t *testing.T) (all []sample) {
	for host, scope := range map[string]ca.Scope{
		"any.test":            {All: true},
		"acct.blob.core.test": {Hosts: []string{"*.blob.core.test", "under_score.test"}},
		"exact.test":          {Hosts: []string{"exact.test", "192.0.2.1"}},
		"192.0.2.1":           {Hosts: []string{"192.0.2.1"}},
		"2001:db8::1":         {Hosts: []string{"2001:db8::1", "exact.test"}},
		"a-bucket-whose-name-is-longer-than-a-common-name.s3.dualstack.ap-southeast-2.test": {Hosts: []string{"ap-southeast-2.test"}},
	} {
		a, err := ca.New(scope, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		s := sample{host: host, dir: t.TempDir()}
		if s.chain, err = ca.NewLeaves(a.Signer).For(host); err != nil {
			t.Fatal(err)
		}
		write(t, s.dir, "root.pem", a.RootPEM)
		for i, name := range []string{"leaf.pem", "signer.pem"} {
			write(t, s.dir, name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.chain.Certificate[i]}))
		}
		all = append(all, s)
	}
	return all
}

func write(t *testing.T, dir, name string, data []byte) {
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, about, dir, tool string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", about, err, out)
	}
}

func TestOpenSSLStrict(t *testing.T) {
	tool := e2e.Tool(t, "openssl")
	for _, s := range samples(t) {
		run(t, s.host, s.dir, tool, "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", "root.pem", "-untrusted", "signer.pem", "leaf.pem")
	}
}

func TestPythonStrict(t *testing.T) {
	tool := e2e.Tool(t, "python3")
	for _, s := range samples(t) {
		l := lab.Start(t)
		l.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
			_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*s.chain}}).Handshake() // Python is the judge
		})
		run(t, s.host, s.dir, tool, "-c", python, s.host, strconv.Itoa(l.Port))
	}
}

func TestJava(t *testing.T) {
	tool, dir := e2e.Tool(t, "java"), t.TempDir()
	write(t, dir, "Verify.java", []byte(java))
	args := []string{"Verify.java"}
	for _, s := range samples(t) {
		args = append(args, s.dir)
	}
	run(t, "java", dir, tool, args...)
}
