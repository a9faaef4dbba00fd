package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/history"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/metrics"
)

func newReportCommand() *cobra.Command {
	var (
		dir      string
		since    time.Time
		format   render.Format
		maxHosts int
	)
	cmd := &cobra.Command{
		Use:   "report [FILE…]",
		Short: "Show what serve has seen, or merge JSON reports",
		Long: `With no file, show what serve has seen, from its history.
With files, merge those JSON reports, and show the faults by agent and by label.
A folder stands for the .json files in and below it.`,
		Example: `  tlsmedic report --since 2h
  tlsmedic report --since 2026-01-31 --format html > tls.html
  tlsmedic report --format md artifacts/*.json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			collector := report.NewCollector(report.CollectorOptions{MaxHosts: maxHosts, MaxRuns: math.MaxInt})
			var err error
			if len(paths) > 0 {
				err = mergeReports(collector, paths, since, cmd.ErrOrStderr())
			} else {
				err = readHistory(collector, stateDir(dir), since)
			}
			if err != nil {
				return err
			}
			return render.Write(cmd.OutOrStdout(), collector.Report(), format, useColor(cmd.OutOrStdout()))
		},
	}
	flags := cmd.Flags()
	flags.Var(single(&since, "WHEN", "", func(typed string) (time.Time, error) { return parseSince(typed, time.Now()) }),
		"since", "only from this long ago (90m, 7d) or this date (2026-01-31, UTC)")
	flags.Var(single(&format, "FORMAT", "text", parseFormat), "format", "text, json, md or html")
	flags.Var(single(&maxHosts, "N", strconv.Itoa(metrics.DefaultMaxHosts), atLeast(1)), "max-hosts", `count further hosts together as "other"`)
	registerStateDir(flags, &dir)
	offer(cmd, "format", "text", "json", "md", "html")
	return cmd
}

func readHistory(collector *report.Collector, dir string, since time.Time) error {
	err := history.Read(dir, since, collector.ObserveFrom)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf(`no history in %s; "tlsmedic serve" keeps one, so give --state-dir the folder that it uses`, dir)
	case err != nil:
		return fmt.Errorf("cannot read the history: %w; run this as the user of serve", err)
	}
	return nil
}

func parseFormat(typed string) (render.Format, error) {
	format, err := render.ParseFormat(typed)
	if err != nil {
		return "", errors.New("give text, json, md or html")
	}
	return format, nil
}

// parseSince reads an age, or a time that is in UTC unless it says otherwise, as those of reports are.
func parseSince(typed string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if since, err := time.Parse(layout, strings.Replace(strings.TrimSuffix(typed, " UTC"), " ", "T", 1)); err == nil {
			return since, nil
		}
	}
	age, err := parseAge(strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(typed), "-"), "ago")))
	if err != nil {
		return time.Time{}, errors.New("give an age such as 90m, 24h or 7d, or a date such as 2026-01-31")
	}
	return now.Add(-age), nil
}

// parseAge adds days and weeks to the units of a duration.
func parseAge(typed string) (time.Duration, error) {
	for unit, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		if count, err := strconv.ParseFloat(strings.TrimSuffix(typed, unit), 64); err == nil && strings.HasSuffix(typed, unit) {
			return parseDuration(fmt.Sprintf("%fh", count*hours))
		}
	}
	return parseDuration(typed)
}
