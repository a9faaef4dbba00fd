package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func TestHeadline(t *testing.T) {
	ok, mac := reporttest.Good(reporttest.Blob, "", 0), inspect.BadRecordMAC
	for _, test := range []struct {
		want    string
		quiet   bool
		records []inspect.Record
	}{
		{"no connections", true, nil},
		{"1 host, 1 handshake, no faults", true, []inspect.Record{ok}},
		{"1 host, 1 handshake, no faults", true, []inspect.Record{reporttest.Shake(reporttest.Blob, inspect.ResultNotTLS)}},
		{"1 host, 1 plain request, no faults", true, []inspect.Record{inspect.Transfer{Target: reporttest.Target(reporttest.Blob), Plain: true}}},
		{"1 host, 1 handshake, no faults (noted: untrusted_certificate)", true, []inspect.Record{ok, reporttest.Fault(reporttest.Blob, inspect.UntrustedCertificate, inspect.Info)}},
		{"no connections; requests that the proxy refused: 1 forbidden", true, []inspect.Record{inspect.Notice{Reason: "forbidden"}}},
		{"no connections; trouble in the proxy: 1 panic", true, []inspect.Record{inspect.Notice{Reason: "panic"}}},
		{"1 host, 1 handshake, 1 fault healed", false, []inspect.Record{ok, reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Healed)}},
		{"1 host, 1 handshake, 1 fault healed, 1 not", false, []inspect.Record{ok, reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Healed), reporttest.Fault(reporttest.Blob, mac, inspect.Error)}},
		{"1 host, 1 handshake, 1 fault not healed", false, []inspect.Record{reporttest.Shake(reporttest.Blob, inspect.ResultReset), reporttest.Fault(reporttest.Blob, inspect.HandshakeFailed, inspect.Error)}},
		{"1 host, 1 handshake, 1 warning", false, []inspect.Record{ok, reporttest.Fault(reporttest.Blob, inspect.DNSStrayRecord, inspect.Warning)}},
		{"1 host, 2 handshakes, no faults", true, []inspect.Record{ok, reporttest.Shake(reporttest.Blob, inspect.ResultReset)}},
		{"1 host, 1 handshake, 1 failed handshake", false, []inspect.Record{reporttest.Shake(reporttest.Blob, inspect.ResultReset)}},
		{"1 host, 2 handshakes, 1 failed handshake", false, []inspect.Record{ok, reporttest.Shake(reporttest.Blob, inspect.ResultTimeout)}},
		{"1 host, 1 handshake, 1 fault healed, 1 failed handshake", false, []inspect.Record{reporttest.Shake(reporttest.Blob, inspect.ResultAlert), reporttest.Fault(reporttest.Blob, mac, inspect.Warning, reporttest.Healed)}},
	} {
		head, rest, _ := strings.Cut(verdict(t, reporttest.Collect(test.records...)), "\n")
		if head != "tlsmedic: "+test.want || (rest == "") != test.quiet {
			t.Errorf("want %q, quiet %v; got:\n%s\n%s", test.want, test.quiet, head, rest)
		}
	}
}

func TestFailureWithNoFindingIsShown(t *testing.T) {
	r := reporttest.Collect(reporttest.Good(reporttest.Blob, "", 0), reporttest.Shake(reporttest.Blob, inspect.ResultReset), reporttest.Shake(reporttest.Blob, inspect.ResultReset), reporttest.Shake(reporttest.Blob, inspect.ResultTimeout))
	reporttest.WantAll(t, verdict(t, r), "FAILED  "+reporttest.Blob, "3 of 4 handshakes failed: 2 reset, 1 timeout.", "Run     tlsmedic check "+reporttest.Blob)
	if h := r.Hosts[0]; h.Health != report.Failed || len(h.Findings) != 0 {
		t.Errorf("got %+v", h)
	}
}

func TestRerunThatPassedIsNoFailure(t *testing.T) {
	outlived := reporttest.Fault(reporttest.Blob, inspect.HandshakeFailed, inspect.Warning, reporttest.Healed, reporttest.With(inspect.Evidence{Remedy: inspect.RemedyRerun}))
	later := reporttest.Fault(reporttest.Blob, inspect.HandshakeFailed, inspect.Warning, reporttest.Healed)
	got := verdict(t, reporttest.Collect(reporttest.Shake(reporttest.Blob, inspect.ResultTimeout), outlived, later, reporttest.Good(reporttest.Blob, "", 1)))
	reporttest.WantAll(t, got, "2 faults healed\n", "RERUN   "+reporttest.Blob, "Next    Mend it.")
	if strings.Contains(got, "FAILED") {
		t.Error(got)
	}
}

func TestVerdictIsShortAndHidesNoKind(t *testing.T) {
	records := []inspect.Record{reporttest.Fault("zz.test", inspect.WrongCertificate, inspect.Error), reporttest.Fault("aa.test", inspect.BadRecordMAC, inspect.Warning, reporttest.Healed)}
	for n := range 5000 {
		records = append(records, reporttest.Fault(reporttest.Numbered(n), inspect.DNSFailure, inspect.Error))
	}
	got := verdict(t, reporttest.Collect(records...))
	reporttest.WantAll(t, got, "5,002 hosts", "1 fault healed, 5,001 not", "FAILED  zz.test", "HEALED  aa.test", "And 993 more: 993 dns_failure.")
	if lines := strings.Count(got, "\n"); lines > 50 || strings.Index(got, "HEALED") < strings.LastIndex(got, "FAILED") {
		t.Errorf("%d lines:\n%s", lines, got)
	}
}

func TestPatterns(t *testing.T) {
	issuer := func(name, product string) inspect.Evidence {
		return inspect.Evidence{Certificate: inspect.Certificate{Issuer: name, Inspector: product}}
	}
	thrice := func(e inspect.Evidence) []inspect.Evidence { return []inspect.Evidence{e, e, e} }
	for name, test := range map[string]struct {
		kind     inspect.Kind
		evidence []inspect.Evidence // one for each host
		want     string
	}{
		"corruption":         {inspect.BadRecordMAC, make([]inspect.Evidence, 3), "corrupted on 3 hosts, which points at this machine's link"},
		"two hosts":          {inspect.BadRecordMAC, make([]inspect.Evidence, 2), ""},
		"inspection":         {inspect.UntrustedCertificate, append(thrice(issuer("Zscaler Root CA", "Zscaler")), issuer("A", "")), "3 hosts have the same unknown issuer, Zscaler Root CA, which points at TLS inspection by Zscaler."},
		"three issuers":      {inspect.UntrustedCertificate, []inspect.Evidence{issuer("A", ""), issuer("B", ""), issuer("C", "")}, ""},
		"self-signed":        {inspect.UntrustedCertificate, thrice(inspect.Evidence{Certificate: inspect.Certificate{Issuer: "localhost", SelfSigned: true}}), ""},
		"clock":              {inspect.ExpiredCertificate, thrice(inspect.Evidence{Clock: reporttest.At(0)}), "this machine's clock: it read 2026-01-31 09:30:00 UTC."},
		"firewall":           {inspect.LargeHelloDropped, make([]inspect.Evidence, 3), "firewall"},
		"broken transfers":   {inspect.ConnectionLost, make([]inspect.Evidence, 3), "broke off with 3 hosts"},
		"one refusal":        {inspect.HandshakeFailed, thrice(inspect.Evidence{Cause: inspect.CauseSilent}), "3 hosts failed in the same way"},
		"the client's store": {inspect.HandshakeFailed, thrice(inspect.Evidence{Cause: inspect.CauseClientAlert, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonClientDistrusts}}), "points at the client."},
		"three old servers":  {inspect.HandshakeFailed, thrice(inspect.Evidence{Cause: inspect.CauseServerAlert, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonOldServer}}), ""},
		"a small MTU":        {inspect.LargeHelloDropped, thrice(inspect.Evidence{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonPathMTU}}), "the MTU of this machine's link"},
		"three refusals":     {inspect.HandshakeFailed, []inspect.Evidence{{Cause: inspect.CauseSilent}, {Cause: inspect.CauseReset}, {Cause: inspect.CauseRefused}}, ""},
		"one address":        {inspect.WrongCertificate, thrice(inspect.Evidence{Address: "10.0.0.9"}), "3 hosts led to 10.0.0.9"},
		"dead resolver":      {inspect.DNSFailure, thrice(inspect.Evidence{Cause: inspect.CauseResolverSilent}), "this machine's resolver"},
		"three typos":        {inspect.DNSFailure, thrice(inspect.Evidence{Cause: inspect.CauseNoSuchName}), ""},
	} {
		t.Run(name, func(t *testing.T) {
			var records []inspect.Record
			for n, e := range test.evidence {
				f := reporttest.Fault(reporttest.Numbered(n), test.kind, inspect.Error, reporttest.With(e))
				otherPort := f
				otherPort.Port++
				records = append(records, f, otherPort)
			}
			got := strings.Join(regexp.MustCompile(`PATTERN .*`).FindAllString(verdict(t, reporttest.Collect(records...)), -1), "\n")
			if !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "\n") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestPatternOfNotesStaysOutOfTheVerdict(t *testing.T) {
	var records []inspect.Record
	for n := range 5 {
		records = append(records, reporttest.Fault(reporttest.Numbered(n), inspect.UntrustedCertificate, inspect.Info, reporttest.With(inspect.Evidence{Certificate: inspect.Certificate{Issuer: "Corp CA"}})))
	}
	r := reporttest.Collect(records...)
	if got := verdict(t, r); strings.Count(got, "\n") != 1 {
		t.Error(got)
	}
	var all strings.Builder
	if err := WriteFindings(&all, r, false); err != nil {
		t.Fatal(err)
	}
	reporttest.WantAll(t, all.String(), "PATTERN 5 hosts", "NOTE    h4.test")
}

func TestColourChangesNothingElse(t *testing.T) {
	var coloured strings.Builder
	if err := Write(&coloured, reporttest.Incident(), Text, true); err != nil {
		t.Fatal(err)
	}
	stripped := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured.String(), "")
	if stripped == coloured.String() || stripped != write(t, reporttest.Incident(), Text) {
		t.Error(coloured.String())
	}
}
