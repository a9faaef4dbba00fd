package servers_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const apacheSettings = `ServerName files.test
Listen %s
PidFile apache.pid
ErrorLog /dev/stderr
DocumentRoot www
User nobody
Group nogroup
Protocols h2 http/1.1
SSLEngine on
SSLProtocol %s
SSLCertificateFile server.pem
SSLCACertificateFile roots.pem
<Location /private>
	SSLVerifyClient require
</Location>
`

func (s site) startApache(version string, link *lab.Link) {
	address, program := s.SpareAddress(), e2e.Tool(s.T, "apache2")
	settings := ""
	for _, module := range []string{"mpm_event", "authz_core", "ssl", "http2"} {
		settings += fmt.Sprintf("LoadModule %s_module %s/../lib/apache2/modules/mod_%[1]s.so\n", module, filepath.Dir(program))
	}
	settings += fmt.Sprintf(apacheSettings, address, version)
	s.Start(address, program, "-DFOREGROUND", "-DNO_DETACH", "-d", s.Dir, "-f", s.Write("apache.conf", []byte(settings)))
	s.Relay(host, address, link)
}

func TestApacheDownloadIsHealed(t *testing.T) {
	eachProtocol(t, func(s site, option string) {
		s.startApache("TLSv1.3", lab.Always(lab.FlipDown, 1<<20))
		s.wantHealed(option)
	})
}

// Apache asks for a certificate only once it has the request, and in one of three ways.
func TestApacheWithAClientCertificateOnOneLocation(t *testing.T) {
	const page, withCertificate = "/private/page", " -f -E client.pem"
	served := func(s site, r e2e.Run) bool {
		return r.Err == nil && strings.HasPrefix(string(s.Read("out")), "for clients")
	}

	t.Run("by refusing HTTP/2", func(t *testing.T) {
		s := newSite(t)
		s.startApache("TLSv1.2", nil)
		if r := s.curl("--http2"+withCertificate, page); !served(s, r) {
			t.Error(r)
		}
	})
	t.Run("by renegotiating", func(t *testing.T) {
		s := newSite(t)
		s.startApache("TLSv1.2", nil)
		if r := s.curl("--http1.1"+withCertificate, page); len(r.Findings) != 1 || r.Findings[0].Count != 1 || r.Findings[0].Evidence.Obstacle != "needs_tunnel" {
			t.Errorf("the first run: %+v: %v", r.Findings, r)
		}
		if r := s.curl("--http1.1"+withCertificate, page); !served(s, r) {
			t.Errorf("the next run: %v", r)
		}
	})
	t.Run("after the handshake", func(t *testing.T) {
		s := newSite(t)
		s.startApache("TLSv1.3", nil)
		if r := s.curl("--http1.1"+withCertificate, page); !strings.Contains(r.Output, "--no-intercept") {
			t.Errorf("the verdict does not say what to try: %v", r)
		}
		if r := s.curl("--http1.1"+withCertificate, page, "--no-intercept", host); !served(s, r) {
			t.Error(r)
		}
	})
}
