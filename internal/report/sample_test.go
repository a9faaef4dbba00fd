package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	blob     = "acct.blob.core.windows.net"
	assets   = "release-assets.githubusercontent.com"
	registry = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
	ecrAPI   = "api.ecr.eu-west-1.amazonaws.com"
)

func at(second int) time.Time { return time.Date(2026, 1, 31, 9, 30, second, 0, time.UTC) }

func target(host string) inspect.Target { return inspect.Target{Host: host, Port: 443} }

func numbered(n int) string { return fmt.Sprintf("h%d.test", n) }

func shake(host string, result inspect.Result) inspect.Handshake {
	return inspect.Handshake{Time: at(0), Target: target(host), Result: result}
}

func good(host, address string, second int) inspect.Handshake {
	return inspect.Handshake{
		Time: at(second), Target: target(host), Result: inspect.ResultOK, Address: address, Duration: time.Duration(10+second) * time.Millisecond,
		Session: inspect.Session{
			Version: "TLS 1.3", Cipher: "TLS_AES_128_GCM_SHA256", KeyExchange: "X25519MLKEM768", ALPN: "h2",
			Issuer: "Example Root", Expiry: at(0).AddDate(0, 6, 0),
		},
	}
}

// fault returns a confirmed finding whose summary is its severity.
func fault(host string, kind inspect.Kind, severity inspect.Severity, edits ...func(*inspect.Finding)) inspect.Finding {
	f := inspect.Finding{
		Time: at(0), Target: target(host), Kind: kind, Severity: severity, Confidence: inspect.Confirmed,
		Summary: string(severity), Advice: "Mend it.",
	}
	for _, edit := range edits {
		edit(&f)
	}
	return f
}

func healed(f *inspect.Finding)   { f.Outcome = inspect.Healed }
func probable(f *inspect.Finding) { f.Confidence = inspect.Probable }

func saying(summary string) func(*inspect.Finding) {
	return func(f *inspect.Finding) { f.Summary = summary }
}

func with(e inspect.Evidence) func(*inspect.Finding) {
	return func(f *inspect.Finding) { f.Evidence = e }
}

func presented(host, scheme, fingerprint string, second int) inspect.Credential {
	return inspect.Credential{Time: at(second), Target: target(host), Scheme: scheme, Fingerprint: fingerprint}
}

func minted(host, call string, second int) inspect.Credential {
	return inspect.Credential{Time: at(second), Target: target(host), Minted: call}
}

func collect(records ...inspect.Record) Report {
	return collectWith(Options{KeyID: "key1"}, records...)
}

func collectWith(options Options, records ...inspect.Record) Report {
	c := NewCollector(options)
	for _, r := range records {
		c.Observe(r)
	}
	return c.Report()
}

// incident has one of nearly everything.
func incident() Report {
	return collect(
		shake(blob, inspect.ResultWrongCertificate),
		fault(blob, inspect.WrongCertificate, inspect.Error,
			saying("10.1.0.4 served an Azure Key Vault certificate for an Azure Blob Storage host"),
			with(inspect.Evidence{
				Address: "10.1.0.4", ExpectedService: "azure-blob", ServedService: "azure-key-vault", Neighbour: "kv1.vault.azure.net",
				Certificate: inspect.Certificate{Names: []string{"*.vault.azure.net"}, NameCount: 100, Issuer: "Example Root"},
				Provenance:  inspect.Provenance{Source: inspect.SourceDNS, Resolver: "10.0.0.2:53", Chain: []string{"acct.privatelink.blob.core.windows.net"}, TTL: 30},
			})),
		good(assets, "185.199.108.133", 1), good(assets, "185.199.109.133", 3),
		fault(assets, inspect.BadRecordMAC, inspect.Warning, healed,
			saying("A record from 185.199.108.133 arrived damaged at 3.0 of 8.0 MiB; resumed in 41 ms."),
			with(inspect.Evidence{Address: "185.199.108.133", Direction: inspect.Download, Offset: 3 << 20, Total: 8 << 20})),
		inspect.Transfer{Time: at(4), Target: target(assets), Sent: 2048, Received: 8 << 20},
		good(ecrAPI, "192.0.2.1", 5), minted(ecrAPI, "ecr", 5),
		good(registry, "192.0.2.2", 6), presented(registry, "basic", "9f2c41d07be3", 6),
		fault("vault.corp.test", inspect.UntrustedCertificate, inspect.Info, saying("Its issuer is unknown here.")),
		inspect.Transfer{Time: at(7), Target: inspect.Target{Host: "deb.debian.org", Port: 80}, Plain: true, Received: 512},
	)
}

func render(t testing.TB, r Report, format Format) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, r, format, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func verdict(t testing.TB, r Report) string {
	t.Helper()
	var out strings.Builder
	if err := Verdict(&out, r, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func difference(t testing.TB, a, b Report) string {
	t.Helper()
	var out strings.Builder
	if err := Diff(a, b).Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%.3000s", part, got)
		}
	}
}
