package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/checkup"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/words"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	httpsPort = 443
	// widestColumn keeps one long name from widening every line.
	widestColumn = 40
	// roundPause spreads the rounds of --repeat out, so that they meet more of a pool and burden nobody.
	roundPause = 200 * time.Millisecond
)

type checkFlags struct {
	upstream upstreamFlags
	keyLog   keyLogFlag
	format   render.Format
	rounds   int
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [flags] [TARGET...]",
		Short: "Diagnose a host, the hosts of a preset, or this machine",
		Long: `Check looks each target up and shakes hands with every address. Where that fails,
it changes one thing at a time to find out why, and where clients differ it says
which will fail. It sends no request. A target is a host, host:port or a pasted
URL, of which only the host and the port are used. A preset stands for its
fixed hosts, which get one line each. With no target it looks at this machine,
and contacts nothing but its own resolvers and parent. It exits with 1 if it
finds an error.

Presets: ` + strings.Join(pattern.Presets(), ", ") + ".",
		Example: `  tlsmedic check acct.blob.core.windows.net
  tlsmedic check
  tlsmedic check downloads git-hosts
  tlsmedic check --reference-dns 1.1.1.1 --repeat 20 registry.terraform.io
  tlsmedic check --format json vault.example.com:8200`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.check,
	}
	flags := cmd.Flags()
	flags.Var(single(&f.format, "FORMAT", "text", parseCheckFormat), "format", "text or json")
	flags.Var(single(&f.rounds, "N", "1", atLeast(1)), "repeat", "look this many times, to catch a fault that comes and goes")
	f.upstream.register(flags)
	f.keyLog.register(flags)
	offer(cmd, "format", "text", "json")
	return cmd
}

func (f *checkFlags) check(cmd *cobra.Command, args []string) error {
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	u, err := f.upstream.load(netip.AddrPort{})
	if err != nil {
		return err
	}
	out, config := cmd.OutOrStdout(), u.config
	if len(args) == 0 {
		return checkMachine(cmd.Context(), out, f.format, u)
	}
	closeKeyLog, err := f.keyLog.open(&config)
	if err != nil {
		return err
	}
	defer closeKeyLog()
	done := func(*checkup.Summary) {}
	brief := f.format == render.Text && slices.ContainsFunc(splitTargets(args), func(entry string) bool { return pattern.FixedHosts(entry) != nil })
	if brief {
		done = progress(out, targets)
	}
	summaries, found := examine(cmd.Context(), config, targets, f.rounds, done)
	if brief {
		summaries = nil
	}
	if err := writeCheck(out, f.format, summaries, found); err != nil || !hasError(found) {
		return err
	}
	return exitCode(codeFailure)
}

func parseCheckFormat(typed string) (render.Format, error) {
	if format, err := render.ParseFormat(typed); err == nil && (format == render.Text || format == render.JSON) {
		return format, nil
	}
	return "", errors.New("give text or json")
}

func splitTargets(args []string) (entries []string) {
	for _, arg := range args {
		if strings.ContainsAny(arg, "/?@") { // A URL may hold commas and spaces of its own.
			entries = append(entries, arg)
		} else {
			entries = append(entries, strings.Fields(strings.ReplaceAll(arg, ",", " "))...)
		}
	}
	return entries
}

func parseTargets(args []string) (targets []inspect.Target, err error) {
	for i, typed := range splitTargets(args) {
		entries := pattern.FixedHosts(typed)
		if entries == nil {
			entries = []string{typed}
		}
		for _, entry := range entries {
			host, port, err := hostname.Parse(entry)
			if err != nil {
				return nil, usageError("target %d: %w; give a host, host:port, URL or preset", i+1, err)
			}
			if hostname.Absolute(hostname.Authority(entry)) {
				host += "."
			}
			if target := (inspect.Target{Host: host, Port: cmp.Or(port, httpsPort)}); !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	if len(targets) == 0 && len(args) > 0 {
		return nil, usageError("check needs a target, as in: tlsmedic check acct.blob.core.windows.net")
	}
	return targets, nil
}

// progress returns what writes a line for each target as soon as it is done.
func progress(w io.Writer, targets []inspect.Target) func(*checkup.Summary) {
	width, done := 0, 0
	for _, target := range targets {
		width = max(width, min(len(target.Name()), widestColumn))
	}
	fmt.Fprintf(w, "Checking %s.\n", words.Count(len(targets), "host"))
	var mu sync.Mutex
	return func(s *checkup.Summary) {
		mu.Lock()
		defer mu.Unlock()
		done++
		fmt.Fprintf(w, "%2d/%d  ", done, len(targets))
		_ = s.Line().Write(w, width, useColor(w)) // The findings meet the same error.
	}
}

// examine checks the targets side by side.
func examine(ctx context.Context, config proxy.Config, targets []inspect.Target, rounds int, done func(*checkup.Summary)) ([]*checkup.Summary, report.Report) {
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
			done(summaries[i])
		})
	}
	all.Wait()
	_ = server.Shutdown(ctx) // It has no clients to cut.
	return summaries, collector.Report()
}

func writeCheck(w io.Writer, format render.Format, summaries []*checkup.Summary, found report.Report) error {
	if format == render.JSON {
		return writeJSON(w, struct {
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

func writeJSON(w io.Writer, value any) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(value)
}
