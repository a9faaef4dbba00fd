package main

import "github.com/spf13/cobra"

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
