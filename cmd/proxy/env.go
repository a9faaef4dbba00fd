package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/statefile"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

type envFlags struct {
	shell    environ.Shell
	unset    bool
	listen   netip.AddrPort
	caFiles  []string
	stateDir string
}

func newEnvCommand() *cobra.Command {
	var f envFlags
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point a shell or a CI job at serve",
		Long: `Print the variables that point a shell or a CI job at a running serve,
which is found through its state folder. If that holds a CA, env also writes files
of roots there and prints the variables that make clients trust it.`,
		Example: `  eval "$(tlsmedic env)"
  tlsmedic env --shell fish | source
  tlsmedic env --shell powershell | Invoke-Expression
  for /f "delims=" %i in ('tlsmedic env --shell cmd') do @%i
  tlsmedic env --shell github >> "$GITHUB_ENV"
  eval "$(tlsmedic env --unset)"`,
		Args: noArguments,
		RunE: f.print,
	}
	flags := cmd.Flags()
	flags.Var(single(&f.shell, "SHELL", "", environ.ParseShell), "shell", "sh, fish, powershell, cmd, github or azure (default: from SHELL)")
	flags.BoolVar(&f.unset, "unset", false, "print what puts your own values back")
	flags.Var(single(&f.listen, "ADDR", "", addressOr(serve.DefaultListen)), "listen", "the address of serve (default: that of the one running, or else "+serve.DefaultListen+")")
	flags.Var(repeated(&f.caFiles, "FILE", parsePaths), "ca-file", "also put these roots in the files that clients get")
	registerStateDir(flags, &f.stateDir)
	offer(cmd, "shell", "sh", "fish", "powershell", "cmd", "github", "azure")
	return cmd
}

func (f *envFlags) print(cmd *cobra.Command, _ []string) error {
	env, dir := environ.Env(os.Environ()), stateDir(f.stateDir)
	shell, running := cmp.Or(f.shell, environ.UsersShell(env)), environ.FindDaemon(dir)
	if f.unset {
		return writeScript(cmd, shell, env, environ.Leave(env))
	}
	address := f.address(running)
	// A daemon that is not known here may be on another machine, where it takes every client to have its CA.
	found := environ.Daemon{AssumeTrusted: true, Way: environ.Way{ByFlag: !address.Addr().IsLoopback()}}
	if i := slices.IndexFunc(running, func(d environ.Daemon) bool { return serve.Reachable(d.Proxy) == address }); i >= 0 {
		found = running[i]
	}
	plan := environ.Plan{
		Rung: rungFor(found, dir), Host: address.Addr().String(), Port: strconv.Itoa(int(address.Port())), Daemon: true, Dir: dir,
		AssumeTrusted: found.AssumeTrusted, Reroutes: found.Way.ByFlag, SystemParent: found.Way.BySystem,
	}
	if own := strings.TrimSuffix(env.Own().Proxy(), "/"); found.Way.Unset && own != "" && !strings.HasSuffix(own, ":"+plan.Port) {
		return fmt.Errorf(`this shell has a proxy, and the serve at %s would go past it; start that with the same HTTPS_PROXY or with --upstream-proxy URL, or with "--upstream-proxy direct" if it needs none`, address)
	}
	recipe, err := f.enter(plan, env)
	if err != nil {
		return err
	}
	switch {
	case f.listen.Port() != 0:
	case len(running) == 0:
		say(cmd.ErrOrStderr(), fmt.Sprintf(`no serve is running with the state folder %s, so %s is a guess; start "tlsmedic serve" and run env again, or give --state-dir or --listen`, dir, address))
	case len(running) > 1:
		say(cmd.ErrOrStderr(), fmt.Sprintf("%d daemons use this state folder; taking the oldest, at %s. Give --listen to choose another", len(running), address))
	}
	for _, warning := range recipe.Warnings {
		say(cmd.ErrOrStderr(), warning)
	}
	return writeScript(cmd, shell, env, recipe.Changes)
}

// rungFor returns how much of a shell is changed for a daemon.
func rungFor(d environ.Daemon, dir string) environ.Rung {
	_, noCA := os.Stat(filepath.Join(dir, ca.RootFile))
	switch {
	case d.Decrypts == environ.DecryptsNothing || errors.Is(noCA, fs.ErrNotExist):
		return environ.Watch
	case d.Decrypts == environ.DecryptsAuto && !app.AnyOnRecord(dir):
		return environ.Ready
	}
	return environ.Decrypt
}

// address returns where clients reach serve. Port 0 has let the system choose, so only the daemon knows.
func (f *envFlags) address(running []environ.Daemon) netip.AddrPort {
	switch {
	case f.listen.Port() != 0:
		return serve.Reachable(f.listen)
	case len(running) > 0:
		return serve.Reachable(running[0].Proxy)
	}
	return netip.MustParseAddrPort(serve.DefaultListen)
}

func (f *envFlags) enter(plan environ.Plan, env environ.Env) (recipe environ.Recipe, err error) {
	if plan.Roots, err = readCAFiles(f.caFiles); err != nil {
		return recipe, err
	}
	if plan.Rung > environ.Watch {
		if err = statefile.CheckPrivate(plan.Dir); err == nil {
			plan.CA, err = os.ReadFile(filepath.Join(plan.Dir, ca.RootFile))
		}
	}
	if err == nil {
		recipe, err = plan.Enter(env)
	}
	if err != nil {
		return recipe, fmt.Errorf("cannot give clients the CA: %w; or copy %s to a folder of your own, and give that to --state-dir", err, ca.RootFile)
	}
	return recipe, nil
}

func writeScript(cmd *cobra.Command, shell environ.Shell, env environ.Env, changes []environ.Change) (err error) {
	script, masks := shell.Script(env, changes)
	if shell == environ.Cmd {
		if script, err = inConsoleCodePage(script); err != nil {
			return err
		}
	}
	fmt.Fprint(cmd.ErrOrStderr(), masks) // A runner reads commands on both streams.
	_, err = io.WriteString(cmd.OutOrStdout(), script)
	return err
}
