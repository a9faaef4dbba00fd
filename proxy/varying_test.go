package proxy

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestRunOfWrongCertificatesAtAnAddressThatHasVerified(t *testing.T) {
	w := newWorld(t, true)
	right, wrong := w.Root.Issue(lab.StorageNames("blob")...), w.Root.Issue(lab.KeyVaultNames()...)
	var wrongLeft atomic.Int32
	w.Site(blob, &lab.Origin{
		Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Connection", "close")
			fmt.Fprint(rw, "hello")
		}),
		TLS: func(c *tls.Config) {
			c.SessionTicketsDisabled = true
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				if wrongLeft.Add(-1) >= 0 {
					return &wrong, nil
				}
				return &right, nil
			}
		},
	})
	w.wantBody(w.get(blob), hello)
	wrongLeft.Store(10)
	w.wantBody(w.get(blob), hello)
	if left := wrongLeft.Load(); left >= 0 {
		t.Errorf("%d wrong certificates were never shown", left)
	}
}
