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
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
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
		Long: `Print the variables that point a shell or a CI job at a running serve.
If the state folder holds a CA, env also writes a bundle there and prints the
variables that make clients trust it.`,
		Example: `  eval "$(tlsmedic env)"
  tlsmedic env --shell fish | source
  tlsmedic env --shell powershell | Invoke-Expression
  tlsmedic env --shell github >> "$GITHUB_ENV"
  eval "$(tlsmedic env --unset)"`,
		Args: noArguments,
		RunE: f.print,
	}
	flags := cmd.Flags()
	flags.Var(single(&f.shell, "SHELL", "", environ.ParseShell), "shell", "sh, fish, powershell, github or azure (default: from SHELL)")
	flags.BoolVar(&f.unset, "unset", false, "print what takes the variables away again")
	flags.Var(single(&f.listen, "ADDR", serve.DefaultListen, addressOr(serve.DefaultListen)), "listen", "the address of serve")
	flags.Var(repeated(&f.caFiles, "FILE", parsePaths), "ca-file", "also put these roots in the bundle")
	registerStateDir(flags, &f.stateDir)
	offer(cmd, "shell", "sh", "fish", "powershell", "github", "azure")
	return cmd
}

func (f *envFlags) print(cmd *cobra.Command, _ []string) error {
	env, address := environ.Env(os.Environ()), serve.Reachable(f.listen)
	plan := environ.Plan{Host: address.Addr().String(), Port: strconv.Itoa(int(address.Port())), Daemon: true, Dir: stateDir(f.stateDir)}
	recipe := environ.Recipe{Changes: plan.Undo(env)}
	if !f.unset {
		var err error
		if recipe, err = f.prepare(plan, env); err != nil {
			return err
		}
	}
	for _, warning := range recipe.Warnings {
		say(cmd.ErrOrStderr(), warning)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), cmp.Or(f.shell, environ.UsersShell(env)).Script(recipe.Changes))
	return err
}

func (f *envFlags) prepare(plan environ.Plan, env environ.Env) (recipe environ.Recipe, err error) {
	if plan.Roots, err = readCAFiles(f.caFiles); err != nil {
		return recipe, err
	}
	if plan.CA, err = os.ReadFile(filepath.Join(plan.Dir, ca.RootFile)); errors.Is(err, fs.ErrNotExist) {
		return plan.Prepare(env)
	}
	if err == nil {
		recipe, err = plan.Prepare(env)
	}
	if err != nil {
		return recipe, fmt.Errorf("cannot make the CA bundle: %w; copy %s to a folder of your own, and give that to --state-dir", err, ca.RootFile)
	}
	return recipe, nil
}
