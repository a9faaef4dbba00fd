package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/config"
)

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, args []string) int {
	root := newRootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if command, ok := errors.AsType[ended](err); ok {
		child.DieOf(command.Signal)
		return command.Code
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	say(root.ErrOrStderr(), err.Error())
	if errors.As(err, new(badUsage)) {
		return codeUsage
	}
	return codeFailure
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tlsmedic",
		Short: "Diagnose and heal TLS faults between your tools and the cloud",
		Long: `tlsmedic is a local HTTPS proxy. It records every TLS handshake, names what
went wrong in one sentence, and heals what is safe to heal.

Every flag can also be set by a variable: --state-dir is TLSMEDIC_STATE_DIR.`,
		Example: `  tlsmedic run --intercept auto --rerun 3 -- terraform init
  tlsmedic run -- pulumi refresh
  tlsmedic check acct.blob.core.windows.net
  tlsmedic demo`,
		Version:               buildVersion(),
		Args:                  unknownCommand,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE:     readEnvironment,
		SilenceErrors:         true,
		SilenceUsage:          true,
		DisableFlagsInUseLine: true,
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	// The flags after a mistyped command are not the mistake.
	root.Flags().SetInterspersed(false)
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(newHelpCommand())
	root.AddCommand(
		newRunCommand(),
		newServeCommand(),
		newCheckCommand(),
		newReportCommand(),
		newDiffCommand(),
		newEnvCommand(),
		newTrustCommand(),
		newDemoCommand(),
		newHealthCommand(),
		newVersionCommand(),
		newCompletionCommand(),
	)
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
	}
	return root
}

func readEnvironment(cmd *cobra.Command, _ []string) error {
	switch cmd.Name() {
	case "run", "serve":
		// These warn for themselves: one may be quiet, and the other has a log.
	case cobra.ShellCompRequestCmd, "completion", "health":
		// Nobody reads their stderr, or they run for every shell or probe.
	default:
		warnOfStrayVariables(cmd.ErrOrStderr(), cmd)
	}
	return flagsFromEnvironment(cmd.Flags())
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := config.Nearest(args[0], commandNames(root)); near != "" {
		return usageError("unknown command%s; did you mean %q?", quoteIfPlain(args[0]), near)
	}
	if strings.ContainsAny(args[0], ".:") && !strings.HasPrefix(args[0], ".") {
		return usageError("unknown command%s; to diagnose a host, use: tlsmedic check HOST", quoteIfPlain(args[0]))
	}
	return usageError("unknown command%s; see tlsmedic --help, or run a program with: tlsmedic run -- COMMAND", quoteIfPlain(args[0]))
}

func commandNames(root *cobra.Command) []string {
	var names []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// noArguments is cobra.NoArgs as a usage error that does not repeat the argument.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError("%s takes no arguments; put each value after its flag, quote a list that has spaces, and see %s --help", cmd.Name(), cmd.CommandPath())
	}
	return nil
}

// quoteIfPlain returns a space and the quoted word, or nothing for a word that may hold a secret.
func quoteIfPlain(word string) string {
	const longestWord = 24 // longer than any flag, and shorter than most tokens
	if len(word) > longestWord || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		return ""
	}
	return fmt.Sprintf(" %q", word)
}
