package checkup

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/proxy"
)

func TestRoundsAreMergedAndDrawn(t *testing.T) {
	vault, blob, dead := netip.MustParseAddr("10.1.0.4"), netip.MustParseAddr("10.1.0.7"), netip.MustParseAddr("2001:db8::1")
	answer := func(ttl int, addresses ...netip.Addr) dnscheck.Answer {
		return dnscheck.Answer{Addresses: addresses, Provenance: inspect.Provenance{
			Source: inspect.SourceDNS, Resolver: "10.0.0.2:53", TTL: ttl, Chain: []string{"acct.privatelink.blob.core.windows.net"},
		}}
	}
	session := inspect.Session{Version: "TLS 1.3", Expiry: time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)}
	good := proxy.Trial{Address: blob, Took: 12 * time.Millisecond, Seen: &inspect.Sighting{
		Session: session, Verdict: inspect.Verdict{Certificate: inspect.Certificate{Names: []string{"*.example.test"}, NameCount: 3}},
	}}
	wrong := proxy.Trial{Address: vault, Fault: inspect.WrongCertificate, Seen: &inspect.Sighting{Session: session, Verdict: inspect.Verdict{Service: "azure-key-vault"}}}
	second := dnscheck.Answer{Failure: inspect.CauseNoSuchName, Provenance: inspect.Provenance{Source: inspect.SourceReference, Resolver: "10.0.0.3:53"}}

	s := New(inspect.Target{Host: "acct.blob.core.windows.net", Port: 443})
	s.Add(proxy.Checkup{Answers: []dnscheck.Answer{answer(30, blob, vault), second}, Trials: []proxy.Trial{good, wrong}})
	s.Add(proxy.Checkup{Answers: []dnscheck.Answer{answer(29, vault, blob), second}, Trials: []proxy.Trial{
		good, {Address: dead, SecondOpinion: true, Fault: inspect.HandshakeFailed, Cause: inspect.CauseServerAlert},
	}})
	var got strings.Builder
	if err := s.Draw(&got, false); err != nil {
		t.Fatal(err)
	}
	const want = `acct.blob.core.windows.net:443

  From the resolver 10.0.0.2:53, 2 of 2 times
    acct.blob.core.windows.net
    └─ acct.privatelink.blob.core.windows.net
       └─ 10.1.0.7, 10.1.0.4  (TTL 30 s)

  From the reference resolver 10.0.0.3:53, 2 of 2 times
    acct.blob.core.windows.net
    └─ no such name

  ADDRESS                  TLS  CERTIFICATE                EXPIRES     TIME   VERDICT
  10.1.0.7                 1.3  *.example.test and 2 more  2027-01-31  12 ms  ok, 2 of 2 times
  10.1.0.4                 1.3  Azure Key Vault            2027-01-31  1 ms   wrong_certificate, 1 of 2 times
  2001:db8::1 (reference)  -    -                          -           1 ms   handshake_failed (server alert), 1 of 2 times
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
