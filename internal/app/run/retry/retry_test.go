package retry

import (
	"os/exec"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

func fault(host string, kind inspect.Kind, obstacle inspect.Obstacle) inspect.Finding {
	return inspect.Finding{Target: inspect.Target{Host: host, Port: 443}, Kind: kind, Severity: inspect.Error, Evidence: inspect.Evidence{Obstacle: obstacle}}
}

func isIntranet(target inspect.Target) bool { return target.Host == "intranet.test" }

func TestFlagsFollowFromTheFindings(t *testing.T) {
	tunnelled := fault("a.test", inspect.BadRecordMAC, inspect.ObstacleTunnel)
	healed := tunnelled
	healed.Outcome = inspect.Healed
	for name, c := range map[string]struct {
		flags   []Flag
		finding inspect.Finding
		want    string
	}{
		"damage in a tunnel":   {nil, tunnelled, "--intercept auto,a.test --rerun 3"},
		"out of reruns":        {[]Flag{{Name: "intercept", Value: "auto"}, {Name: "rerun", Value: "1"}}, tunnelled, "--rerun 1 --intercept auto,a.test"},
		"flags are kept":       {[]Flag{{Name: "quiet", Value: "true", Switch: true}, {Name: "intercept", Value: "b.test"}}, tunnelled, "--quiet --intercept b.test,auto,a.test --rerun 3"},
		"so are variables":     {[]Flag{{Name: "dns", Value: "::1", Inherited: true}, {Name: "intercept", Value: "b.test", Inherited: true}}, tunnelled, "--intercept b.test,auto,a.test --rerun 3"},
		"an exception stands":  {[]Flag{{Name: "no-intercept", Value: "a.test"}}, tunnelled, "--no-intercept a.test --rerun 3"},
		"it must be tunnelled": {nil, fault("intranet.test", inspect.BadRecordMAC, inspect.ObstacleTunnel), "--rerun 3"},
		"a damaged write":      {nil, fault("a.test", inspect.BadRecordMAC, inspect.ObstacleEffect), "--rerun 3"},
		"only observing":       {[]Flag{{Name: "observe-only", Value: "true", Inherited: true}}, fault("a.test", inspect.WrongCertificate, inspect.ObstacleObserveOnly), "--observe-only=false"},
		"a refused CA":         {[]Flag{{Name: "intercept", Value: "all"}}, fault("::1", inspect.CANotTrusted, ""), "--intercept all --no-intercept '[::1]'"},
		"a client's own key":   {[]Flag{{Name: "intercept", Value: "all"}}, fault("a.test", inspect.ConnectionLost, inspect.ObstacleNeedsTunnel), "--intercept all --no-intercept a.test"},
		"the system's store":   {nil, fault("a.test", inspect.BadRecordMAC, inspect.ObstacleUntrustedCA), "--trust-ca"},
		"no flag mends DNS":    {nil, fault("a.test", inspect.DNSFailure, ""), ""},
		"it was healed":        {nil, healed, ""},
	} {
		line := Line{Program: "tlsmedic", Flags: c.flags, Command: []string{"make"}}
		var intercept config.Interception
		if err := intercept.Add(line.value("intercept")); err != nil {
			t.Fatal(err)
		}
		intercept.Except, _ = pattern.Parse(line.value("no-intercept"))
		line, changed := ChangeFor([]inspect.Finding{c.finding, c.finding}, intercept, isIntranet).Apply(line, intercept)
		if text := line.Format(environ.Sh); changed != (c.want != "") || changed && text != "tlsmedic run "+c.want+" -- make" {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestNothingIsPromisedWhereHealingGaveUp(t *testing.T) {
	findings := []inspect.Finding{fault("a.test", inspect.BadRecordMAC, inspect.ObstacleTunnel), fault("a.test", inspect.BadRecordMAC, inspect.ObstacleNoProgress)}
	if line, changed := ChangeFor(findings, config.Interception{}, isIntranet).Apply(Line{}, config.Interception{}); changed {
		t.Error(line)
	}
}

func TestOnlyTheProgramsNameAndFlagsWithNoLoginAreShown(t *testing.T) {
	for want, line := range map[string]Line{
		"-- make":         {Command: []string{"make"}},
		"-- ldapsearch …": {Command: []string{"ldapsearch", "-w", "hunter"}},
		"-- …":            {Command: []string{"DB=hunter make"}},
		"--upstream-proxy … --label … --report 'out/my tls.html' -- ./deploy.sh": {Command: []string{"./deploy.sh"}, Flags: []Flag{
			{Name: "upstream-proxy", Value: "me:pw@proxy"}, {Name: "label", Value: "hook=https://a.test/hunter"}, {Name: "report", Value: "out/my tls.html"},
		}},
	} {
		line.Program = "t"
		if text := line.Format(environ.Sh); text != "t run "+want {
			t.Errorf("%s, want %s", text, want)
		}
	}
}

func TestPowerShellGetsItsOwnQuotes(t *testing.T) {
	line := Line{Program: `C:\My Tools\t.exe`, Flags: []Flag{{Name: "intercept", Value: "auto,a.test"}, {Name: "report", Value: "it's.md"}}, Command: []string{"terraform"}}
	if text := line.Format(environ.PowerShell); text != `& 'C:\My Tools\t.exe' run --intercept 'auto,a.test' --report 'it''s.md' -- terraform` {
		t.Error(text)
	}
}

func TestShellReadsBackTheSameWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no sh")
	}
	line, want := Line{Program: "show", Command: []string{"make"}}, "run|"
	for _, word := range []string{"a b", "", "it's", "$HOME", "*", "~", "a;b", `\`, "`id`", "#", "-x=1,2", "é"} {
		line.Flags, want = append(line.Flags, Flag{Name: "report", Value: word}), want+"--report|"+word+"|"
	}
	out, err := exec.Command("sh", "-c", `show() { printf '%s|' "$@"; }; `+line.Format(environ.Sh)).Output()
	if err != nil || string(out) != want+"--|make|" {
		t.Errorf("%s gave %s, %v", line.Format(environ.Sh), out, err)
	}
}
