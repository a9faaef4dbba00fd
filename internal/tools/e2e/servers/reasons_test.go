package servers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

func TestNginxAndCurlFailForTheReasonThatIsNamed(t *testing.T) {
	const mutual = "ssl_client_certificate client.pem; ssl_verify_client on;"
	for want, c := range map[inspect.Reason]struct{ server, client string }{
		inspect.ReasonOldClient:           {"ssl_protocols TLSv1.3;", "--tls-max 1.2"},
		inspect.ReasonOldServer:           {"ssl_protocols TLSv1.2;", "--tlsv1.3"},
		inspect.ReasonNoSharedCipher:      {"ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES256-GCM-SHA384;", "--ciphers ECDHE-ECDSA-AES128-GCM-SHA256"},
		inspect.ReasonNoSharedGroup:       {"ssl_protocols TLSv1.3; ssl_ecdh_curve secp384r1;", "--curves X25519"},
		inspect.ReasonNoClientCertificate: {mutual, ""},
		inspect.ReasonClientDistrusts:     {"", "--cacert other.pem"},
	} {
		t.Run(string(want), func(t *testing.T) {
			s := newSite(t)
			s.Write("other.pem", lab.NewAuthority("Other").PEM())
			address := s.SpareAddress()
			settings := strings.Replace(fmt.Sprintf(nginxSettings, address), "ssl_protocols TLSv1.2 TLSv1.3;", c.server, 1)
			s.Start(address, e2e.Tool(t, "nginx"), "-e", "stderr", "-p", s.Dir, "-c", s.Write("nginx.conf", []byte(settings)))
			s.Relay(host, address, nil)
			r := s.Run(append([]string{"--", "curl", "-sSf", "-o", "out", s.URL(host, "/private/page")}, strings.Fields(c.client)...)...)
			if r.Err == nil || len(r.Findings) != 1 || r.Findings[0].Evidence.Reason != want {
				t.Error(r)
			}
		})
	}
}
