package run

import (
	"os/exec"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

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

func TestChangesKeepTheUsersFlags(t *testing.T) {
	decrypt := judge.Change{Decrypt: []string{"a.test"}, Rerun: true}
	for want, c := range map[string]struct {
		flags  []Flag
		change judge.Change
	}{
		"--intercept auto,a.test --rerun 3":                {nil, decrypt},
		"--rerun 1 --intercept auto,a.test":                {[]Flag{{Name: "intercept", Value: "auto"}, {Name: "rerun", Value: "1"}}, decrypt},
		"--quiet --intercept b.test,auto,a.test --rerun 3": {[]Flag{{Name: "quiet", Value: "true", Switch: true}, {Name: "intercept", Value: "b.test"}}, decrypt},
		"--intercept c.test,auto,a.test --rerun 3":         {[]Flag{{Name: "dns", Value: "::1", Inherited: true}, {Name: "intercept", Value: "c.test", Inherited: true}}, decrypt},
		"--observe-only=false --trust-ca":                  {[]Flag{{Name: "observe-only", Value: "true", Inherited: true}}, judge.Change{Heal: true, TrustCA: true}},
		"--no-intercept '[::1]'":                           {nil, judge.Change{Tunnel: []string{"::1"}}},
	} {
		line := Line{Program: "tlsmedic", Flags: c.flags, Command: []string{"make"}}
		if text := line.with(c.change, line.value("intercept") == "auto").Format(environ.Sh); text != "tlsmedic run "+want+" -- make" {
			t.Errorf("%s, want %s", text, want)
		}
	}
}
