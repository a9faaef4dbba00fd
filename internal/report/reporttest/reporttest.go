// Package reporttest makes the records and reports that the tests of package report, and of those below it, share.
package reporttest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// Some hosts.
const (
	Blob     = "acct.blob.core.windows.net"
	Assets   = "release-assets.githubusercontent.com"
	Registry = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
	ECRAPI   = "api.ecr.eu-west-1.amazonaws.com"
)

// At returns a time on one fixed day.
func At(second int) time.Time { return time.Date(2026, 1, 31, 9, 30, second, 0, time.UTC) }

// Target puts host on port 443.
func Target(host string) inspect.Target { return inspect.Target{Host: host, Port: 443} }

// Numbered returns the name of the nth host.
func Numbered(n int) string { return fmt.Sprintf("h%d.test", n) }

// Shake returns a handshake with only its result.
func Shake(host string, result inspect.Result) inspect.Handshake {
	return inspect.Handshake{Time: At(0), Target: Target(host), Result: result}
}

// Good returns a handshake that succeeded.
func Good(host, address string, second int) inspect.Handshake {
	return inspect.Handshake{
		Time: At(second), Target: Target(host), Result: inspect.ResultOK, Address: address, Duration: time.Duration(10+second) * time.Millisecond,
		Session: inspect.Session{
			Version: "TLS 1.3", Cipher: "TLS_AES_128_GCM_SHA256", KeyExchange: "X25519MLKEM768", ALPN: "h2",
			Issuer: "Example Root", Expiry: At(0).AddDate(0, 6, 0),
		},
	}
}

// Fault returns a confirmed finding whose summary is its severity.
func Fault(host string, kind inspect.Kind, severity inspect.Severity, edits ...func(*inspect.Finding)) inspect.Finding {
	f := inspect.Finding{
		Time: At(0), Target: Target(host), Kind: kind, Severity: severity, Confidence: inspect.Confirmed,
		Summary: string(severity), Advice: "Mend it.",
	}
	for _, edit := range edits {
		edit(&f)
	}
	return f
}

// Healed edits a finding to be healed.
func Healed(f *inspect.Finding) { f.Outcome = inspect.Healed }

// Probable edits a finding to be inferred.
func Probable(f *inspect.Finding) { f.Confidence = inspect.Probable }

// Saying edits a finding's summary.
func Saying(summary string) func(*inspect.Finding) {
	return func(f *inspect.Finding) { f.Summary = summary }
}

// With edits a finding's evidence.
func With(e inspect.Evidence) func(*inspect.Finding) {
	return func(f *inspect.Finding) { f.Evidence = e }
}

// Presented returns the use of a credential.
func Presented(host, scheme, fingerprint string, second int) inspect.Credential {
	return inspect.Credential{Time: At(second), Target: Target(host), Scheme: scheme, Fingerprint: fingerprint}
}

// Minted returns a call that issued a credential.
func Minted(host, call string, second int) inspect.Credential {
	return inspect.Credential{Time: At(second), Target: Target(host), Minted: call}
}

// Collect makes a report of records.
func Collect(records ...inspect.Record) report.Report {
	return CollectWith(report.CollectorOptions{KeyID: "key1"}, records...)
}

// CollectWith makes a report of records, under options.
func CollectWith(options report.CollectorOptions, records ...inspect.Record) report.Report {
	c := report.NewCollector(options)
	for _, r := range records {
		c.Observe(r)
	}
	return c.Report()
}

// Incident has one of nearly everything.
func Incident() report.Report {
	return Collect(
		Shake(Blob, inspect.ResultWrongCertificate),
		Fault(Blob, inspect.WrongCertificate, inspect.Error,
			Saying("10.1.0.4 served an Azure Key Vault certificate for an Azure Blob Storage host"),
			With(inspect.Evidence{
				Address: "10.1.0.4", ExpectedService: "azure-blob", ServedService: "azure-key-vault", Neighbour: "kv1.vault.azure.net",
				Certificate: inspect.Certificate{Names: []string{"*.vault.azure.net"}, NameCount: 100, Issuer: "Example Root"},
				Provenance:  inspect.Provenance{Source: inspect.SourceDNS, Resolver: "10.0.0.2:53", Chain: []string{"acct.privatelink.blob.core.windows.net"}, TTL: 30},
			})),
		Good(Assets, "185.199.108.133", 1), Good(Assets, "185.199.109.133", 3),
		Fault(Assets, inspect.BadRecordMAC, inspect.Warning, Healed,
			Saying("A record from 185.199.108.133 arrived damaged at 3.0 of 8.0 MiB; resumed in 41 ms."),
			With(inspect.Evidence{Address: "185.199.108.133", Direction: inspect.Download, Offset: 3 << 20, Total: 8 << 20})),
		inspect.Transfer{Time: At(4), Target: Target(Assets), Sent: 2048, Received: 8 << 20},
		Good(ECRAPI, "192.0.2.1", 5), Minted(ECRAPI, "ecr", 5),
		Good(Registry, "192.0.2.2", 6), Presented(Registry, "basic", "9f2c41d07be3", 6),
		Fault("vault.corp.test", inspect.UntrustedCertificate, inspect.Info, Saying("Its issuer is unknown here.")),
		inspect.Transfer{Time: At(7), Target: inspect.Target{Host: "deb.cache.test", Port: 80}, Plain: true, Received: 512},
	)
}

// WantAll fails the test unless got holds every part.
func WantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%.3000s", part, got)
		}
	}
}

// JSON returns r as it is saved.
func JSON(t testing.TB, r report.Report) string {
	t.Helper()
	saved, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(saved)
}

// Build returns the report of one command on an agent, which makes one handshake and fails if a fault is not healed.
func Build(agent string, number int, faults ...inspect.Record) report.Report {
	id := strconv.Itoa(4700 + number)
	run := report.Run{
		ID: id, Agent: agent, Machine: "vm-" + agent, Source: "10.1.0.9", ExitCode: new(0),
		Build: report.Build{Service: "github", Pipeline: "shop/infra", ID: id, URL: "https://github.com/shop/infra/actions/runs/" + id},
	}
	c := report.NewCollector(report.CollectorOptions{})
	c.Observe(Good(Assets, "185.199.108.133", number))
	for _, fault := range faults {
		c.Observe(fault)
	}
	if c.Report().Totals().Failed > 0 {
		run.ExitCode = new(1)
	}
	c.SetRun(run)
	return c.Report()
}

// Fleet merges seven builds on six agents. The three agents of the pool "west" have damaged links.
func Fleet() report.Report {
	c := report.NewCollector(report.CollectorOptions{})
	add := func(pool string, r report.Report) {
		r.Runs[0].Labels = map[string]string{"pool": pool}
		_ = c.Merge(r) // the runs differ
	}
	damage := func(second int, severity inspect.Severity, outcome inspect.Outcome) inspect.Finding {
		f := Fault(Assets, inspect.BadRecordMAC, severity, Saying("A record from 185.199.108.133 arrived damaged at 3.0 MiB"),
			With(inspect.Evidence{Address: "185.199.108.133", Direction: inspect.Download, Offset: 3 << 20}))
		f.Time, f.Outcome, f.Command = At(second), outcome, "sudo ethtool -K eth0 rx off tx off"
		return f
	}
	for n := 1; n <= 3; n++ {
		add("west", Build(fmt.Sprint("agent-", n), n, damage(n, inspect.Warning, inspect.Healed)))
		add("east", Build(fmt.Sprint("agent-", n+3), n+3))
	}
	add("west", Build("agent-2", 9, damage(9, inspect.Error, "")))
	return c.Report()
}
