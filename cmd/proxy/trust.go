package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
)

type trustFlags struct {
	intercept config.Interception
	remove    bool
	stateDir  string
}

func newTrustCommand() *cobra.Command {
	var f trustFlags
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Put tlsmedic's CA into the system's trust store, or take it out",
		Long: `Put the lasting CA of the state folder into the system's trust store, and say
what it may sign and for how long. Run and serve then use it.

On Windows and macOS, programs such as Terraform trust only that store, so
their downloads cannot be healed without this. It may ask for a password.`,
		Example: `  tlsmedic trust --intercept downloads
  tlsmedic trust --intercept all
  tlsmedic trust --remove`,
		Args: noArguments,
		RunE: f.change,
	}
	flags := cmd.Flags()
	flags.Var(value{kind: "HOSTS", set: f.intercept.Add}, "intercept", `the hosts that it may sign for, or "all" (default: the stored CA's list)`)
	flags.BoolVar(&f.remove, "remove", false, "take every CA of tlsmedic's out of the store")
	registerStateDir(flags, &f.stateDir)
	return cmd
}

func (f *trustFlags) change(cmd *cobra.Command, _ []string) error {
	settings := provision.Settings{Scope: config.Interception{Hosts: f.intercept.Hosts}.Scope(), StateDir: stateDir(f.stateDir)}
	if f.remove {
		return distrust(cmd.OutOrStdout(), settings)
	}
	if f.intercept.AnyHost() && !settings.Scope.All {
		return usageError(`"auto" and "deploy" may come to decrypt any host, and a lasting root for every host needs the word itself: --intercept all`)
	}
	trusted, err := provision.Trust(settings)
	if errors.Is(err, provision.ErrNoHosts) {
		return usageError(`trust needs the hosts that its root may sign for, as in: tlsmedic trust --intercept downloads; or "all" for every host`)
	} else if err != nil {
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), describeTrust(trusted, settings.StateDir))
	return err
}

func distrust(out io.Writer, settings provision.Settings) error {
	removed, err := provision.Distrust(settings)
	for _, root := range removed {
		fmt.Fprintf(out, "Removed %q from the system's store.\n", root.Subject.CommonName)
	}
	if err == nil && len(removed) == 0 {
		fmt.Fprintln(out, "The system's store holds no CA of tlsmedic's.")
	}
	return err
}

func describeTrust(t provision.Trusted, stateDir string) string {
	lines := []string{fmt.Sprintf("Added %q to %s.", t.Authority.Root.Subject.CommonName, t.Where)}
	if t.Where == "" {
		lines[0] = fmt.Sprintf("The system already trusts %q.", t.Authority.Root.Subject.CommonName)
	}
	if t.Replaced > 0 {
		lines = append(lines, "It takes the place of the one that was trusted before.")
	}
	lines = append(lines,
		"  It may sign  "+describeScope(t.Authority.Scope()),
		"  Until        "+t.Authority.Signer.Leaf.NotAfter.Format(time.DateOnly),
		"  Its key      is in "+sanitize.Line(stateDir, messageLimit)+"; whoever reads it can pose as those servers to this machine",
		"  To undo      tlsmedic trust --remove")
	return strings.Join(append(lines, t.Notes...), "\n") + "\n"
}

func describeScope(scope ca.Scope) string {
	if scope.All {
		return "for any TLS server; give --intercept a list of hosts to narrow that"
	}
	return "for these TLS servers, and the names below them: " + strings.Join(scope.Hosts, ", ")
}
