package render

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

func finding(host string, kind inspect.Kind, severity inspect.Severity, outcome inspect.Outcome, summary string) inspect.Record {
	return inspect.Finding{Target: inspect.Target{Host: host, Port: 8443}, Kind: kind, Severity: severity, Outcome: outcome, Summary: summary, Advice: "Mend it."}
}

func reportOf(records ...inspect.Record) report.Report {
	c := report.NewCollector(report.CollectorOptions{})
	for _, r := range records {
		c.Observe(r)
	}
	return c.Report()
}

func sample() report.Report {
	return reportOf(
		finding("a.test", inspect.BadRecordMAC, inspect.Warning, inspect.Healed, "Damaged at 50%"),
		finding("b.test", inspect.WrongCertificate, inspect.Error, inspect.Failed, "Not its certificate."),
		finding("c.test", inspect.DNSStrayRecord, inspect.Warning, "", "A stray."),
		finding("d.test", inspect.UntrustedCertificate, inspect.Info, "", "A private CA."))
}

func publish(env map[string]string, r report.Report) (string, error) {
	var log strings.Builder
	err := PublishToCI(func(name string) string { return env[name] }, &log, r)
	return log.String(), err
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestNothingElsewhere(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary.md")
	log, err := publish(map[string]string{"CI": "true", "GITHUB_ACTIONS": "false", "GITHUB_STEP_SUMMARY": path}, sample())
	if _, missing := os.Stat(path); log != "" || err != nil || missing == nil {
		t.Errorf("%q, %v, %v", log, err, missing)
	}
}

func TestGitHub(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary.md")
	if err := os.WriteFile(path, []byte("the command's own"), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := publish(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": path}, sample())
	const want = `::error title=tlsmedic%3A wrong_certificate on b.test%3A8443::Not its certificate. Mend it.
::warning title=tlsmedic%3A dns_stray_record on c.test%3A8443::A stray. Mend it.
::notice title=tlsmedic%3A healed bad_record_mac on a.test%3A8443::Damaged at 50%25.
`
	if log != want || err != nil {
		t.Errorf("%v\n%s", err, log)
	}
	if summary := read(t, path); !strings.HasPrefix(summary, "the command's own\n## tlsmedic: 4 hosts") || !strings.Contains(summary, "d.test") {
		t.Error(summary)
	}
}

func TestAzure(t *testing.T) {
	dir := t.TempDir()
	log, err := publish(map[string]string{"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": dir}, sample())
	issues, path, _ := strings.Cut(log, "##vso[task.uploadsummary]")
	const want = `##vso[task.logissue type=error]tlsmedic: wrong_certificate on b.test:8443: Not its certificate. Mend it.
##vso[task.logissue type=warning]tlsmedic: dns_stray_record on c.test:8443: A stray. Mend it.
##vso[task.logissue type=warning]tlsmedic: healed bad_record_mac on a.test:8443: Damaged at 50%AZP25.
`
	if issues != want || err != nil || filepath.Dir(filepath.Dir(path)) != dir || filepath.Base(path) != "tlsmedic.md\n" {
		t.Fatalf("%v\n%s", err, log)
	}
	if summary := read(t, strings.TrimSpace(path)); !strings.Contains(summary, "## tlsmedic: 4 hosts") {
		t.Error(summary)
	}
}

func TestAnnotationsSurviveASummaryThatCannotBeWritten(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no", "such")
	for _, env := range []map[string]string{{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": missing}, {"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": missing}} {
		if log, err := publish(env, sample()); err == nil || strings.Count(log, "\n") != 3 {
			t.Errorf("%v: %v\n%s", env, err, log)
		}
	}
}

func TestPeerTextStaysText(t *testing.T) {
	const hostile = "::debug::x,file=y%0A ##vso[task.debug]x ##[debug]x\r\n::debug::x \x1b[2J"
	log, err := publish(map[string]string{"GITHUB_ACTIONS": "true", "TF_BUILD": "True", "AGENT_TEMPDIRECTORY": t.TempDir()},
		reportOf(finding(hostile, hostile, inspect.Error, "", hostile)))
	shape := regexp.MustCompile(`^::error title=[^:,\n]*::.*%250A.*\n##vso\[task.logissue type=error].*%AZP250A.*\n##vso\[task.uploadsummary].*\n$`)
	if err != nil || !shape.MatchString(log) || strings.Count(log, "##") != 2 || strings.ContainsAny(log, "\r\x1b") {
		t.Errorf("%v\n%s", err, log)
	}
}

func TestOutputIsBounded(t *testing.T) {
	var records []inspect.Record
	for n := range 1000 {
		host := fmt.Sprint(n, strings.Repeat(".a", 120))
		records = append(records, finding(host, inspect.BadRecordMAC, inspect.Error, "", "Damaged."),
			inspect.Handshake{Target: inspect.Target{Host: host, Port: 8443}, Result: inspect.ResultOK, Session: inspect.Session{Issuer: strings.Repeat("*", 255)}})
	}
	path := filepath.Join(t.TempDir(), "summary.md")
	log, err := publish(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": path}, reportOf(records...))
	if err != nil || strings.Count(log, "::error") != findingLimit || !strings.Contains(log, "corrupted on 1000 hosts") {
		t.Errorf("%v\n%s", err, log)
	}
	if summary := read(t, path); len(summary) > summaryLimit+100 || !strings.Contains(summary, "|\n\nCut short.") {
		t.Errorf("%d bytes, ending in %q", len(summary), summary[len(summary)-100:])
	}
}
