package run

import (
	"fmt"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// namedLimit is how many decrypted hosts a hint names.
const namedLimit = 3

// advise ends the verdict on a failed command with the flags that it calls for. It reports false if there are none.
func (j Job) advise(verdict judge.Verdict) bool {
	line := j.Line.with(verdict.Change, j.Settings.Intercept.Auto)
	inputs := line.inputs(j.Line)
	if len(inputs) == 0 {
		return false
	}
	purpose := "To get past this"
	if verdict.Account.Cause == inspect.MaybeNetwork {
		purpose = "To settle that, and get past it"
	}
	text, how := line.Format(environ.UsersShell(j.Env)), "run"
	if j.Inputs {
		text, how = strings.Join(inputs, "\n      "), "give this step these inputs"
	} else if strings.Contains(text, omitted) {
		how += ", with your own words for " + omitted
	}
	fmt.Fprintf(j.Console, "\n  %s, %s:\n\n      %s\n", purpose, how, text)
	return true
}

// hintAtClientCertificates covers the one way in which decrypting can fail a command unseen:
// a server that wants a client certificate for some paths may answer a plain 403.
func (j Job) hintAtClientCertificates(r report.Report) {
	public, _ := pattern.Parse(strings.Join(pattern.Presets(), ",")) // None of these wants a client certificate.
	var decrypted []string
	for _, host := range r.Hosts {
		if host.Health == report.Failed {
			return
		}
		if host.Intercepted && host.Port != 0 && !public.Match(host.Target) {
			decrypted = append(decrypted, host.Host)
		}
	}
	if len(decrypted) == 0 {
		return
	}
	if len(decrypted) > namedLimit {
		decrypted = append(decrypted[:namedLimit], omitted)
	}
	fmt.Fprintf(j.Console, "\n  A client certificate cannot pass through a decrypted connection. If the command needs one, add: --no-intercept %s\n", strings.Join(decrypted, ","))
}
