package catalog

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

var update = flag.Bool("update", false, "rewrite testdata/texts.txt and the generated parts of docs/findings.md")

func describe(f inspect.Finding) inspect.Finding { return Describe(f, Setup{Repeatable: true}) }

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// wellFormed checks what holds for every finding, whatever its evidence.
func wellFormed(t *testing.T, f inspect.Finding) {
	t.Helper()
	for text, limit := range map[string]int{f.Summary: summaryLimit, f.Advice: adviceLimit} {
		if len(text) > limit || !strings.HasSuffix(text, ".") || !utf8.ValidString(text) || sanitize.Line(text, limit) != text {
			t.Errorf("%s: want clean, whole sentences of at most %d bytes, got %d: %q", f.Kind, limit, len(text), text)
		}
	}
}

func TestExamplesSayWhatMatters(t *testing.T) {
	for _, e := range examples() {
		f := describe(e.finding)
		wellFormed(t, f)
		text := f.Summary + " " + f.Advice
		for _, want := range e.says {
			if !strings.Contains(text, want) {
				t.Errorf("%s: no %q in %q", e.name, want, text)
			}
		}
		if strings.Contains(f.Summary, ". ") || strings.Contains(text, "  ") || strings.Contains(text, "()") || strings.Contains(text, "{") {
			t.Errorf("%s: want one sentence and no gaps: %q", e.name, text)
		}
		f.Summary, f.Advice, f.Command = "", "", ""
		if diff := cmp.Diff(e.finding, f); diff != "" {
			t.Errorf("%s: more than the text changed:\n%s", e.name, diff)
		}
	}
}

var systems = []string{"linux", "darwin", "windows"}

func commandOf(f inspect.Finding, system string) string {
	return commandFor(finding{Finding: f, Evidence: f.Evidence, width: widestName}, system)
}

func TestAdviceFitsEverySystem(t *testing.T) {
	for _, e := range examples() {
		f := describe(e.finding)
		if stray := regexp.MustCompile(`ethtool|ipconfig|timedatectl|resolvectl|tlsmedic check`).FindString(f.Advice); stray != "" {
			t.Errorf("%s: %q belongs in the command", e.name, stray)
		}
		if line := commandOf(f, "windows"); strings.Contains(line, "sudo") || strings.Contains(line, "export") {
			t.Errorf("%s: on Windows, %q", e.name, line)
		}
		for _, system := range systems {
			if line := commandOf(withText(f, "a;$(reboot)"), system); strings.Contains(line, "reboot") {
				t.Errorf("%s: a peer's text is in %q", e.name, line)
			}
		}
	}
}

// testdata/texts.txt shows every text in one place, so that a change of wording can be reviewed.
func TestTexts(t *testing.T) {
	var got strings.Builder
	for _, e := range examples() {
		f := describe(e.finding)
		fmt.Fprintf(&got, "%s: %s\n  %s\n", f.Kind, e.name, f.Summary)
		if route := Route(f.Host, f.Evidence); route != "" {
			fmt.Fprintf(&got, "  DNS   %s\n", route)
		}
		fmt.Fprintf(&got, "  Next  %s\n", f.Advice)
		for _, system := range systems {
			if line := commandOf(f, system); line != "" {
				fmt.Fprintf(&got, "  %s: %s\n", system, line)
			}
		}
		got.WriteString("\n")
	}
	if *update {
		if err := os.WriteFile("testdata/texts.txt", []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, "testdata/texts.txt"), got.String()); diff != "" {
		t.Errorf("the texts changed; if that is intended, run with -update:\n%s", diff)
	}
}

// declared returns the values of the constants of one type in package inspect.
func declared(t *testing.T, typeName string) (values []string) {
	source := read(t, "../../../inspect/cause.go") + read(t, "../../../inspect/finding.go") + read(t, "../../../inspect/diagnosis.go")
	for _, match := range regexp.MustCompile(`\s`+typeName+` = "(\w+)"`).FindAllStringSubmatch(source, -1) {
		values = append(values, match[1])
	}
	if len(values) == 0 {
		t.Fatalf("found no constant of type %s", typeName)
	}
	return values
}

func TestEveryConstantHasAnExample(t *testing.T) {
	seen := map[string]bool{}
	for _, e := range examples() {
		f := e.finding
		seen["Kind "+string(f.Kind)], seen["Cause "+string(f.Evidence.Cause)] = true, true
		seen["Reason "+string(f.Evidence.Reason)] = true
		seen["Remedy "+string(f.Evidence.Remedy)], seen["Obstacle "+string(f.Evidence.Obstacle)] = true, true
	}
	for _, typeName := range []string{"Kind", "Cause", "Reason", "Remedy", "Obstacle"} {
		for _, value := range declared(t, typeName) {
			if !seen[typeName+" "+value] {
				t.Errorf("no example has the %s %s", typeName, value)
			}
		}
	}
}

// withText puts text in place of every name and detail that f holds.
func withText(f inspect.Finding, text string) inspect.Finding {
	e := &f.Evidence
	for _, field := range []*string{
		&e.Address, &e.Parent, &e.Gateway, &e.Interface, &e.Observed, &e.Offered, &e.Detail, &e.BetterAddress, &e.SNI, &e.Neighbour,
		&e.Issuer, &e.IssuerHost, &e.Inspector, &e.HostsFile, &e.Resolver, &e.SearchDomain,
	} {
		if *field != "" {
			*field = text
		}
	}
	for _, list := range []*[]string{&e.Names, &e.Chain, &e.Strays, &e.SecondOpinion} {
		if len(*list) > 0 {
			*list = []string{text, text, text}
		}
	}
	f.Host = text
	return f
}

func TestLongNamesAreShortenedAndThePointSurvives(t *testing.T) {
	long := "start" + strings.Repeat(".middle", 35) + "end"
	for _, e := range examples() {
		for _, obstacle := range declared(t, "Obstacle") {
			f := withText(e.finding, long)
			f.Severity, f.Outcome, f.Evidence.Obstacle = inspect.Error, inspect.Failed, inspect.Obstacle(obstacle)
			f = describe(f)
			wellFormed(t, f)
		}
	}
	f := describe(failed(inspect.WrongCertificate, long, evidence{
		Address: "10.1.0.4", Certificate: names(90, long, long), Remedy: inspect.RemedyOtherAddress, BetterAddress: "10.1.0.7",
	}))
	if !regexp.MustCompile(`^10\.1\.0\.4 served .* and 88 more, not for start\S+…\S+end; used 10\.1\.0\.7 instead\.$`).MatchString(f.Summary) {
		t.Errorf("got %q", f.Summary)
	}
}

func TestFindingsWithNoEvidence(t *testing.T) {
	for _, kind := range append(inspect.Kinds(), "from_a_later_release") {
		for _, outcome := range []inspect.Outcome{"", inspect.Healed, inspect.Failed} {
			f := describe(inspect.Finding{Target: inspect.Target{Host: site, Port: 8443}, Kind: kind, Outcome: outcome})
			wellFormed(t, f)
			if text := f.Summary + " " + f.Advice; !strings.Contains(text, site) || strings.Contains(text, "  ") || strings.Contains(text, "0001") {
				t.Errorf("%s: %q", kind, text)
			}
		}
	}
}

func FuzzFinding(f *testing.F) {
	for i, text := range []string{"", "x\n::error::y", "##vso[task.debug]", "\x1b[2J", "#", "\xff", strings.Repeat("é", 200), "a.privatelink.b.c", "::"} {
		f.Add(uint(i), text)
	}
	all := examples()
	f.Fuzz(func(t *testing.T, i uint, text string) {
		finding := describe(withText(all[i%uint(len(all))].finding, text))
		wellFormed(t, finding)
		if route := Route(text, finding.Evidence); sanitize.Line(route, routeLimit) != route {
			t.Errorf("unclean route %q", route)
		}
	})
}

func TestRoute(t *testing.T) {
	for want, e := range map[string]evidence{
		"": {Address: "10.1.0.4", Provenance: inspect.Provenance{Source: inspect.SourceLiteral}},
		"acct.privatelink.blob.core.windows.net → 10.1.0.4 (resolver 10.0.0.2:53, TTL 30 s), also the address of kv1.vault.azure.net": {
			Address: "10.1.0.4", Provenance: via("acct.privatelink.blob.core.windows.net"), Neighbour: "kv1.vault.azure.net",
		},
		"a → … → e → f → no address (resolver 10.0.0.2:53, TTL 30 s)": {Cause: inspect.CauseNoSuchName, Provenance: via("a", "b", "c", "d", "e", "f")},
		blob + " → 10.1.0.4 (system resolver)":                        {Address: "10.1.0.4", Provenance: inspect.Provenance{Source: inspect.SourceSystem}},
		blob + " → 10.1.0.4 (reference resolver 192.0.2.1:53)": {
			Address: "10.1.0.4", Provenance: inspect.Provenance{Source: inspect.SourceReference, Resolver: "192.0.2.1:53"},
		},
	} {
		if got := Route(blob, e); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
