package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/checkup"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	httpsPort = 443
	// roundPause spreads the rounds of --repeat out, so that they meet more of a pool and burden nobody.
	roundPause = 200 * time.Millisecond
)

func newCheckCommand() *cobra.Command {
	var (
		upstream upstreamFlags
		keyLog   keyLogFlag
		format   render.Format
		rounds   int
	)
	cmd := &cobra.Command{
		Use:   "check [flags] TARGET...",
		Short: "Diagnose a host now: its DNS chain, then every address",
		Long: `Check looks each target up and shakes hands with every address. Where that fails,
it changes one thing at a time to find out why, and where clients differ it says
which will fail. It sends no request. A target is a host, host:port or a pasted
URL, of which only the host and the port are used. It exits with 1 if it finds
an error.`,
		Example: `  tlsmedic check acct.blob.core.windows.net
  tlsmedic check --reference-dns 1.1.1.1 --repeat 20 registry.terraform.io
  tlsmedic check --format json vault.example.com:8200`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := parseTargets(args)
			if err != nil {
				return err
			}
			config, err := upstream.config()
			if err != nil {
				return err
			}
			closeKeyLog, err := keyLog.open(&config)
			if err != nil {
				return err
			}
			defer closeKeyLog()
			summaries, found := check(cmd.Context(), config, targets, rounds)
			if err := writeCheck(cmd.OutOrStdout(), format, summaries, found); err != nil || !hasError(found) {
				return err
			}
			return exitCode(codeFailure)
		},
	}
	flags := cmd.Flags()
	flags.Var(single(&format, "FORMAT", "text", parseCheckFormat), "format", "text or json")
	flags.Var(single(&rounds, "N", "1", atLeast(1)), "repeat", "look this many times, to catch a fault that comes and goes")
	upstream.register(flags)
	keyLog.register(flags)
	offer(cmd, "format", "text", "json")
	return cmd
}

func parseCheckFormat(typed string) (render.Format, error) {
	if format, err := render.ParseFormat(typed); err == nil && (format == render.Text || format == render.JSON) {
		return format, nil
	}
	return "", errors.New("give text or json")
}

func parseTargets(args []string) (targets []inspect.Target, err error) {
	for i, arg := range args {
		entries := []string{arg}
		if !strings.ContainsAny(arg, "/?@") { // A URL may hold commas and spaces of its own.
			entries = strings.Fields(strings.ReplaceAll(arg, ",", " "))
		}
		for _, entry := range entries {
			host, port, err := hostname.Parse(entry)
			if err != nil {
				return nil, usageError("target %d: %w; give a host, host:port or URL", i+1, err)
			}
			if hostname.Absolute(hostname.Authority(entry)) {
				host += "."
			}
			if target := (inspect.Target{Host: host, Port: cmp.Or(port, httpsPort)}); !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	if len(targets) == 0 {
		return nil, usageError("check needs a target, as in: tlsmedic check acct.blob.core.windows.net")
	}
	return targets, nil
}

// check examines the targets side by side.
func check(ctx context.Context, config proxy.Config, targets []inspect.Target, rounds int) ([]*checkup.Summary, report.Report) {
	collector := report.NewCollector(report.CollectorOptions{MaxHosts: len(targets)})
	config.Observers = []proxy.Observer{collector}
	server := proxy.New(config)
	summaries := make([]*checkup.Summary, len(targets))
	var all sync.WaitGroup
	for i, target := range targets {
		summaries[i] = checkup.New(target)
		all.Go(func() {
			for round := range rounds {
				if round > 0 {
					time.Sleep(roundPause)
				}
				summaries[i].Add(server.Check(ctx, target))
			}
		})
	}
	all.Wait()
	_ = server.Shutdown(ctx) // It has no clients to cut.
	return summaries, collector.Report()
}

func writeCheck(w io.Writer, format render.Format, summaries []*checkup.Summary, found report.Report) error {
	if format == render.JSON {
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		return out.Encode(struct {
			report.Report
			Checks []*checkup.Summary `json:"checks"`
		}{found, summaries})
	}
	for i, summary := range summaries {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := summary.Draw(w, useColor(w)); err != nil {
			return err
		}
	}
	return render.WriteFindings(w, found, useColor(w))
}

func hasError(r report.Report) bool {
	return slices.ContainsFunc(r.Hosts, func(host report.Host) bool {
		return slices.ContainsFunc(host.Findings, func(f report.Finding) bool { return f.Severity == inspect.Error })
	})
}
