package report

import (
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestDiff(t *testing.T) {
	type records = []inspect.Record
	ok := good(blob, "10.0.0.1", 0)
	reissued := ok
	reissued.Issuer = "Zscaler Root CA"
	damage := fault(blob, inspect.BadRecordMAC, inspect.Warning, healed, saying("at 3 MiB"))
	for name, test := range map[string]struct {
		a, b records
		want string // "" for no change
	}{
		"counts and timings": {
			records{ok, damage, presented(blob, "sas", "a", 0)},
			records{ok, good(blob, "10.0.0.1", 50), damage, fault(blob, inspect.BadRecordMAC, inspect.Warning, healed, saying("at 5 MiB")), presented(blob, "sas", "a", 9)}, "",
		},
		"order":          {records{ok, good(blob, "10.0.0.2", 0), reissued}, records{reissued, good(blob, "10.0.0.2", 0), ok}, ""},
		"nothing seen":   {records{ok}, records{shake(blob, inspect.ResultOK)}, ""},
		"a new host":     {records{ok}, records{ok, good(assets, "", 0)}, assets + "\n  + host        only in the second report\n"},
		"a host gone":    {records{ok, good(assets, "", 0)}, records{ok}, assets + "\n  - host        only in the first report\n"},
		"address":        {records{ok}, records{good(blob, "10.0.0.2", 0)}, "  - address     10.0.0.1\n  + address     10.0.0.2\n"},
		"issuer":         {records{ok}, records{reissued}, "  - issuer      Example Root\n  + issuer      Zscaler Root CA\n"},
		"finding":        {records{ok}, records{ok, damage}, "  + finding     bad_record_mac (warning): at 3 MiB\n"},
		"no longer heal": {records{ok, damage}, records{ok, fault(blob, inspect.BadRecordMAC, inspect.Error)}, "  + finding     bad_record_mac (error)"},
		"bare failure":   {records{ok}, records{ok, shake(blob, inspect.ResultTimeout)}, "  ~ health      ok → failed\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := collect(test.a...), collect(test.b...)
			got := difference(t, a, b)
			if Diff(a, b).Changed() != (test.want != "") || !strings.Contains(got, test.want) || test.want == "" && got != "No change.\n" {
				t.Errorf("want %q, got:\n%s", test.want, got)
			}
		})
	}
}

func TestDiffNamesTheCallThatMintedTheCredential(t *testing.T) {
	preview := collect(minted(ecrAPI, "ecr", 0), presented(registry, "basic", "aaaa", 1))
	up := collect(minted(ecrAPI, "ecr", 40), presented(registry, "basic", "bbbb", 41))
	want := "1 host changed. The credential changed for " + registry + ".\n\n" + registry + `
  - credential  basic aaaa, probably minted by the ecr call to ` + ecrAPI + ` at 2026-01-31 09:30:00 UTC
  + credential  basic bbbb, probably minted by the ecr call to ` + ecrAPI + ` at 2026-01-31 09:30:40 UTC
`
	if got := difference(t, preview, up); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestDiffListsMintingCallsThatItCannotTieToTheCredential(t *testing.T) {
	a := collect(minted("login.test", "oauth2", 0), presented("api.test", "bearer", "aaaa", 30))
	b := collect(minted("login.test", "oauth2", 0), presented("api.test", "bearer", "bbbb", 30))
	wantAll(t, difference(t, a, b), "Calls that minted a credential in the second run: 1 oauth2 at login.test.")
}

func TestDiffSaysWhatCannotBeCompared(t *testing.T) {
	ok := good(registry, "", 0)
	base := collect(ok, presented(registry, "basic", "aaaa", 0))
	for name, test := range map[string]struct {
		other Report
		want  string
	}{
		"another key":     {collectWith(Options{KeyID: "key2"}, ok, presented(registry, "basic", "bbbb", 0)), "different keys (key1 and key2)"},
		"no key":          {collectWith(Options{}, ok), "same --intercept"},
		"not intercepted": {collect(ok), "only one run intercepted it"},
		"a full table":    {collectWith(Options{KeyID: "key1", MaxHosts: 1}, good(blob, "", 0), ok), "--max-hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			got := difference(t, base, test.other)
			wantAll(t, got, "cannot be compared", test.want)
			if strings.Contains(got, "aaaa") || strings.Contains(got, registry+"\n") {
				t.Errorf("it claims a change:\n%s", got)
			}
		})
	}
}
