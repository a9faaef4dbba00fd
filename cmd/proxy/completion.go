package main

import "github.com/spf13/cobra"

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a completion script for a shell",
		Example: `  source <(tlsmedic completion bash)
  tlsmedic completion fish > ~/.config/fish/completions/tlsmedic.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
				case "bash":
					return root.GenBashCompletionV2(out, true)
				case "zsh":
					return root.GenZshCompletion(out)
				case "fish":
					return root.GenFishCompletion(out, true)
				case "powershell", "pwsh":
					return root.GenPowerShellCompletionWithDesc(out)
				}
			}
			return usageError("completion needs one shell: bash, zsh, fish or powershell")
		},
	}
}

// offer has a flag complete to fixed words.
func offer(cmd *cobra.Command, flag string, words ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
