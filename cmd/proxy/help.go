package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// newHelpCommand replaces cobra's, which exits 0 for an unknown command.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Show a command's flags and examples",
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return commandNames(cmd.Root()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, _ := cmd.Root().Find(args)
			if !topic.HasParent() && len(args) > 0 {
				return unknownCommand(topic, args)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// A topic is a heading in the help of run and serve, which have too many flags for one list.
type topic struct {
	title string
	flags []string
}

func topics() []topic {
	return []topic{
		{"Listening", []string{"listen", "admin", "admin-host", "page-from", "auth-file", "allow-from", "link-listen", "drain-timeout"}},
		{"Healing", []string{
			"intercept", "no-intercept", "rerun", "retry-time", "stall-timeout", "observe-only", "no-probe", "trust-ca", "assume-trusted",
		}},
		{"Output", []string{
			"quiet", "report", "report-to", "label", "metric-label", "metrics-file", "push-url", "log-level", "log-format", "key-log-file",
		}},
		{"Reaching servers", []string{
			"upstream-proxy", "upstream-pac", "upstream-auth-file", "link-key-file", "no-proxy", "fallback-direct",
			"dns", "reference-dns", "allow-public-fallback", "ca-file",
		}},
	}
}

// usageByTopic is cobra's usage text with the flags under their topics. A flag that has none comes last.
func usageByTopic(cmd *cobra.Command) error {
	text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	var listed []string
	for _, t := range topics() {
		text += flagSection(cmd, t.title, t.flags)
		listed = append(listed, t.flags...)
	}
	var rest []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(listed, flag.Name) {
			rest = append(rest, flag.Name)
		}
	})
	_, err := fmt.Fprint(cmd.OutOrStderr(), text+flagSection(cmd, "Other flags", rest))
	return err
}

// flagSection lists those of the named flags that cmd has.
func flagSection(cmd *cobra.Command, title string, names []string) string {
	section := pflag.NewFlagSet(title, pflag.ContinueOnError)
	section.SortFlags = false
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			section.AddFlag(flag)
		}
	}
	if !section.HasFlags() {
		return ""
	}
	return fmt.Sprintf("\n%s:\n%s", title, section.FlagUsages())
}
