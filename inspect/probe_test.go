package inspect

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/netip"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestProbeReturnsOnlyAConnectionThatMayCarryRequests(t *testing.T) {
	for title, c := range map[string]struct {
		origin *lab.Origin
		usable bool
		check  func(*Sighting) bool
	}{
		"TLS 1.3": {&lab.Origin{HTTP2: true}, true, func(s *Sighting) bool { return s.ALPN == "h2" && s.KeyExchange == "X25519MLKEM768" }},
		"TLS 1.2": {
			&lab.Origin{TLS: func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }}, true,
			func(s *Sighting) bool { return s.Version == "TLS 1.2" && s.Issuer == "Lab Root CA" },
		},
		"TLS 1.1": {
			&lab.Origin{TLS: func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS11, tls.VersionTLS11 }}, false,
			func(s *Sighting) bool { return s.Fault() == "" },
		},
		"unknown issuer": {
			&lab.Origin{Certificate: lab.NewAuthority("Stranger").Issue("a.test")}, false,
			func(s *Sighting) bool { return s.Fault() == UntrustedCertificate },
		},
		"client certificate demanded over TLS 1.2": {
			&lab.Origin{TLS: func(c *tls.Config) { c.ClientAuth, c.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12 }}, false,
			func(s *Sighting) bool { return s.WantsClientCertificate },
		},
	} {
		l := lab.Start(t)
		l.Site("a.test", c.origin)
		conn, err := l.Dial(t.Context(), netip.MustParseAddrPort(l.HostPort(c.origin.IP)))
		if err != nil {
			t.Fatal(err)
		}
		secured, seen, err := Probe{Name: "a.test", ALPN: []string{"h2", "http/1.1"}, PostQuantum: true, Roots: l.Root.Pool()}.Run(t.Context(), conn)
		conn.Close()
		if seen == nil || (secured != nil) != c.usable || !c.check(seen) || len(c.origin.Requests()) > 0 {
			t.Errorf("%s: connection %v, %+v, %v", title, secured != nil, seen, err)
		}
	}
}

// The errors are real ones, so that this notices if crypto/tls changes their shape.
func TestClassify(t *testing.T) {
	for damage, want := range map[lab.Damage]Symptom{
		lab.FlipDown:   {Cause: CauseBadMAC, Direction: Download},
		lab.BadLength:  {Cause: CauseBadHeader, Direction: Download},
		lab.BadVersion: {Cause: CauseBadHeader, Direction: Download},
		lab.Reset:      {Cause: CauseReset},
		lab.Cut:        {Cause: CauseCut},
	} {
		if damage == lab.Reset && lab.UnderWine() { // Wine turns a reset into an orderly close.
			continue
		}
		l := lab.Start(t)
		l.Site("a.test", &lab.Origin{Handler: lab.File(lab.Bytes(1, 200<<10)), Link: lab.Once(damage, 100<<10)})
		resp, err := (&http.Client{Transport: l.Direct()}).Get(l.URL("a.test", "/"))
		if err == nil {
			_, err = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		if got := Classify(err); got != want {
			t.Errorf("%v: %+v, want %+v", err, got, want)
		}
	}
}
