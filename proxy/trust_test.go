package proxy

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestVouchesOnlyForAStapleThatClientsAccept(t *testing.T) {
	t.Parallel()
	tomorrow, yesterday := time.Now().AddDate(0, 0, 1), time.Now().AddDate(0, 0, -1)
	for name, c := range map[string]struct {
		staple                      ocsp.Response
		forged, required, decrypted bool
	}{
		"good":        {staple: ocsp.Response{Status: ocsp.Good, NextUpdate: tomorrow}, required: true, decrypted: true},
		"revoked":     {staple: ocsp.Response{Status: ocsp.Revoked, NextUpdate: tomorrow, RevokedAt: yesterday}},
		"out of date": {staple: ocsp.Response{Status: ocsp.Good, NextUpdate: yesterday}},
		"forged":      {staple: ocsp.Response{Status: ocsp.Good, NextUpdate: tomorrow}, forged: true},
		"missing":     {required: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			cert := w.Root.IssueWith(func(leaf *x509.Certificate) {
				if c.required {
					leaf.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 24}, Value: must(asn1.Marshal([]int{5}))}}
				}
			}, site)
			signer := w.Root.Signer
			if c.forged {
				signer = lab.NewAuthority("other").Signer
			}
			if c.staple.SerialNumber = cert.Leaf.SerialNumber; !c.staple.NextUpdate.IsZero() {
				cert.OCSPStaple = must(ocsp.CreateResponse(signer.Leaf, signer.Leaf, c.staple, signer.PrivateKey.(crypto.Signer)))
			}
			w.Site(site, &lab.Origin{Certificate: cert})
			if c.decrypted {
				w.wantBody(w.get(site), hello)
			} else {
				w.wantBodyVia(w.tunnelled(), w.get(site), hello)
			}
		})
	}
}

func TestClientIsNeverServedOverAWeakerVersionThanItAllows(t *testing.T) {
	t.Parallel()
	for name, downgradeAfter := range map[string]int32{"from the start": 0, "once it has verified": 2} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			var hellos atomic.Int32
			origin := w.Site(site, &lab.Origin{TLS: func(config *tls.Config) {
				old := config.Clone()
				old.MaxVersion = tls.VersionTLS12
				config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
					if hellos.Add(1) > downgradeAfter {
						return old, nil
					}
					return nil, nil
				}
			}})
			w.wantBody(w.get(site), hello)
			strict := w.transport()
			strict.TLSClientConfig.MinVersion = tls.VersionTLS13
			if _, _, err := fetch(strict, w.get(site)); err == nil || len(origin.Requests()) != 1 {
				t.Errorf("%v after %d requests", err, len(origin.Requests()))
			}
		})
	}
}
