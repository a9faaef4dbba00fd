package run

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/app/hostmemory"
	"github.com/tlsmedic/tlsmedic/internal/app/run/retry"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// namedLimit is how many decrypted hosts a hint names.
const namedLimit = 3

// advise ends the verdict on a failed command with what to run next.
func (j Job) advise(s *session, r report.Report) {
	change := retry.ChangeFor(s.ledger.last, j.Settings.Intercept, s.app.NeedsTunnel)
	for _, host := range r.Hosts {
		if host.Health == report.Failed && !host.Intercepted && s.app.NeedsTunnel(host.Target) {
			fmt.Fprintf(j.Console, "\n  %s stays tunnelled, since decrypting it once failed a client. To forget that, delete %s\n",
				host.Host, filepath.Join(j.Settings.StateDir, hostmemory.File))
		}
	}
	line, changed := change.Apply(j.Line, j.Settings.Intercept)
	if !changed {
		j.hintAtClientCertificates(r)
		return
	}
	text, introduction := line.Format(environ.UsersShell(j.Env)), "To get past this, run"
	if strings.Contains(text, retry.Omitted) {
		introduction += ", with your own words for " + retry.Omitted
	}
	fmt.Fprintf(j.Console, "\n  %s:\n\n      %s\n", introduction, text)
	if change.Rerun && j.Reruns == 0 {
		fmt.Fprintln(j.Console, "\n  Leave --rerun out if the command is not safe to repeat.")
	}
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
		decrypted = append(decrypted[:namedLimit], retry.Omitted)
	}
	fmt.Fprintf(j.Console, "\n  A client certificate cannot pass through a decrypted connection. If the command needs one, add: --no-intercept %s\n", strings.Join(decrypted, ","))
}
