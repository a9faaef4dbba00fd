package report_test

import (
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func TestDiff(t *testing.T) {
	type records = []inspect.Record
	ok := reporttest.Good(reporttest.Blob, "10.0.0.1", 0)
	reissued := ok
	reissued.Issuer = "Zscaler Root CA"
	damage := reporttest.Fault(reporttest.Blob, inspect.BadRecordMAC, inspect.Warning, reporttest.Healed, reporttest.Saying("at 3 MiB"))
	for name, test := range map[string]struct {
		a, b records
		want string // "" for no change
	}{
		"counts and timings": {
			records{ok, damage, reporttest.Presented(reporttest.Blob, "sas", "a", 0)},
			records{ok, reporttest.Good(reporttest.Blob, "10.0.0.1", 50), damage, reporttest.Fault(reporttest.Blob, inspect.BadRecordMAC, inspect.Warning, reporttest.Healed, reporttest.Saying("at 5 MiB")), reporttest.Presented(reporttest.Blob, "sas", "a", 9)}, "",
		},
		"order":          {records{ok, reporttest.Good(reporttest.Blob, "10.0.0.2", 0), reissued}, records{reissued, reporttest.Good(reporttest.Blob, "10.0.0.2", 0), ok}, ""},
		"nothing seen":   {records{ok}, records{reporttest.Shake(reporttest.Blob, inspect.ResultOK)}, ""},
		"a new host":     {records{ok}, records{ok, reporttest.Good(reporttest.Assets, "", 0)}, reporttest.Assets + "\n  + host        only in the second report\n"},
		"a host gone":    {records{ok, reporttest.Good(reporttest.Assets, "", 0)}, records{ok}, reporttest.Assets + "\n  - host        only in the first report\n"},
		"address":        {records{ok}, records{reporttest.Good(reporttest.Blob, "10.0.0.2", 0)}, "  - address     10.0.0.1\n  + address     10.0.0.2\n"},
		"issuer":         {records{ok}, records{reissued}, "  - issuer      Example Root\n  + issuer      Zscaler Root CA\n"},
		"finding":        {records{ok}, records{ok, damage}, "  + finding     bad_record_mac (warning): at 3 MiB\n"},
		"no longer heal": {records{ok, damage}, records{ok, reporttest.Fault(reporttest.Blob, inspect.BadRecordMAC, inspect.Error)}, "  + finding     bad_record_mac (error)"},
		"bare failure":   {records{ok}, records{ok, reporttest.Shake(reporttest.Blob, inspect.ResultTimeout)}, "  ~ health      ok → failed\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := reporttest.Collect(test.a...), reporttest.Collect(test.b...)
			got := difference(t, a, b)
			if report.Compare(a, b).Changed() != (test.want != "") || !strings.Contains(got, test.want) || test.want == "" && !strings.HasPrefix(got, "No change") {
				t.Errorf("want %q, got:\n%s", test.want, got)
			}
		})
	}
}

func TestDiffSaysThatATunnelHidesCredentials(t *testing.T) {
	tunnelled := reporttest.Collect(reporttest.Good(reporttest.Registry, "", 0))
	reporttest.WantAll(t, difference(t, tunnelled, tunnelled), "No change in what could be compared.", "--intercept "+reporttest.Registry)
}

func TestDiffNamesTheCallThatMintedTheCredential(t *testing.T) {
	preview := reporttest.Collect(reporttest.Minted(reporttest.ECRAPI, "ecr", 0), reporttest.Presented(reporttest.Registry, "basic", "aaaa", 1))
	up := reporttest.Collect(reporttest.Minted(reporttest.ECRAPI, "ecr", 40), reporttest.Presented(reporttest.Registry, "basic", "bbbb", 41))
	want := "1 host changed. The credential changed for " + reporttest.Registry + ".\n\n" + reporttest.Registry + `
  - credential  basic aaaa, probably minted by the ecr call to ` + reporttest.ECRAPI + ` at 2026-01-31 09:30:00 UTC
  + credential  basic bbbb, probably minted by the ecr call to ` + reporttest.ECRAPI + ` at 2026-01-31 09:30:40 UTC
`
	if got := difference(t, preview, up); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestDiffListsMintingCallsThatItCannotTieToTheCredential(t *testing.T) {
	a := reporttest.Collect(reporttest.Minted("login.test", "oauth2", 0), reporttest.Presented("api.test", "bearer", "aaaa", 30))
	b := reporttest.Collect(reporttest.Minted("login.test", "oauth2", 0), reporttest.Presented("api.test", "bearer", "bbbb", 30))
	reporttest.WantAll(t, difference(t, a, b), "Calls that minted a credential in the second run: 1 oauth2 at login.test.")
}

func TestDiffSaysWhatCannotBeCompared(t *testing.T) {
	ok := reporttest.Good(reporttest.Registry, "", 0)
	base := reporttest.Collect(ok, reporttest.Presented(reporttest.Registry, "basic", "aaaa", 0))
	for name, test := range map[string]struct {
		other report.Report
		want  string
	}{
		"another key":     {reporttest.CollectWith(report.CollectorOptions{KeyID: "key2"}, ok, reporttest.Presented(reporttest.Registry, "basic", "bbbb", 0)), "different keys (key1 and key2)"},
		"no key":          {reporttest.CollectWith(report.CollectorOptions{}, ok), "same --intercept"},
		"not intercepted": {reporttest.Collect(ok), "only one run intercepted it"},
		"a full table":    {reporttest.CollectWith(report.CollectorOptions{KeyID: "key1", MaxHosts: 1}, reporttest.Good(reporttest.Blob, "", 0), ok), "--max-hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			got := difference(t, base, test.other)
			reporttest.WantAll(t, got, "cannot be compared", test.want)
			if strings.Contains(got, "aaaa") || strings.Contains(got, reporttest.Registry+"\n") {
				t.Errorf("it claims a change:\n%s", got)
			}
		})
	}
}

func difference(t testing.TB, a, b report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := report.Compare(a, b).Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
