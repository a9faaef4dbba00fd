package servers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const nginxSettings = `daemon off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server {
		listen %s ssl http2;
		ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;
		root www;
		client_max_body_size 1k;
	}
}`

func (s site) startNginx(link *lab.Link) {
	address := s.SpareAddress()
	s.Start(address, e2e.Tool(s.T, "nginx"), "-e", "stderr", "-p", s.Dir, "-c", s.Write("nginx.conf", fmt.Appendf(nil, nginxSettings, address)))
	s.Relay(host, address, link)
}

func TestNginxDownloadIsHealed(t *testing.T) {
	eachProtocol(t, func(s site, option string) {
		s.startNginx(lab.Always(lab.FlipDown, 1<<20))
		s.wantHealed(option)
	})
}

func TestNginxEarlyRefusalKeepsItsBody(t *testing.T) {
	eachProtocol(t, func(s site, option string) {
		s.startNginx(nil)
		for _, upload := range []string{"--data-binary @www/file", "-T www/file", "-T www/file -H Expect:"} {
			for range 3 {
				r := s.curl(option+" "+upload, "/upload")
				if r.Err != nil || len(r.Findings) > 0 || !strings.Contains(string(s.Read("out")), "413 Request Entity Too Large") {
					s.Fatalf("%s: got %q: %v", upload, s.Read("out"), r)
				}
			}
		}
	})
}
