package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tlsmedic/tlsmedic/internal/lab/demo"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Replay six failures offline, without the proxy and then with it",
		Long: `Replays a wrong certificate, a damaged download, a damaged clone, a lost
state, a damaged POST and a rotated registry token.
Each is shown first with no proxy, and then through the real one.

It runs on loopback, writes no file and ignores your proxy variables. It exits 1
if an incident does not end as it should, so it also tests a new installation.`,
		Example: "  tlsmedic demo",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			return demo.Run(cmd.Context(), out, demo.Options{Color: useColor(out), Width: terminalWidth(out)})
		},
	}
}

// terminalWidth returns 0 if w is no terminal.
func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}
