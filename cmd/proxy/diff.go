package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

func newDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff A.json B.json",
		Short: "Say what changed between two reports",
		Long: `Say what changed for each host between two JSON reports: addresses, issuer,
findings and credentials. Counts and timings are not changes.
The exit code is 0 if nothing changed, 1 if something did, and 2 for trouble.`,
		Example: `  tlsmedic run --intercept all --report preview.json -- pulumi preview --save-plan plan.json
  tlsmedic run --intercept all --report up.json -- pulumi up --plan plan.json
  tlsmedic diff preview.json up.json`,
		RunE: compareReports,
	}
}

func compareReports(cmd *cobra.Command, paths []string) error {
	if len(paths) != 2 {
		return usageError("diff needs two JSON reports, as in: tlsmedic diff before.json after.json")
	}
	before, err := readReport(paths[0])
	if err != nil {
		return err
	}
	after, err := readReport(paths[1])
	if err != nil {
		return err
	}
	difference := report.Compare(before, after)
	if err := difference.Write(cmd.OutOrStdout()); err != nil {
		return usageError("%w", err)
	}
	if difference.Changed() {
		return exitCode(codeFailure)
	}
	return nil
}

// readReport fails with a usage error, since exit code 1 means a change.
func readReport(path string) (report.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return report.Report{}, usageError("%s: %w; make one with: tlsmedic run --report FILE.json", shownPath(path), textfile.Cause(err))
	}
	defer file.Close()
	r, err := report.Read(file)
	if err != nil {
		return r, usageError("%s: %w", shownPath(path), textfile.Cause(err))
	}
	return r, nil
}
