package main

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
)

func newHealthCommand() *cobra.Command {
	var (
		admin netip.AddrPort
		wait  time.Duration
	)
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if serve is ready, as a container's probe",
		Example: `  tlsmedic health
  tlsmedic serve & tlsmedic health --wait 10s`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := serve.Ready(cmd.Context(), admin, wait); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "ready")
			return err
		},
	}
	cmd.Flags().Var(single(&admin, "ADDR", serve.DefaultAdmin, addressOr(serve.DefaultAdmin)), "admin", "the address of serve's admin listener")
	cmd.Flags().Var(single(&wait, "TIME", "", parseDuration), "wait", "keep trying for this long")
	return cmd
}
