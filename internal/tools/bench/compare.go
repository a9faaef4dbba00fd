//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// freshRounds caps the rounds of a workload that starts every proxy anew. Memory varies little.
const freshRounds = 3

// An entry is one contender's results at one workload.
type entry struct {
	contender
	process       *process
	costs, others []float64
	err           error
}

// compare prints a table for each mode and workload, and then tlsmedic's multiples together.
// It fails if tlsmedic does, but a peer that fails is only left out.
func (b *bench) compare(ctx context.Context) error {
	modes, modesErr := pick([]mode{tunnel, intercept}, b.modes)
	rivals, peersErr := pick(peers(), b.peers)
	chosen, onlyErr := pick(workloads, b.only)
	if err := errors.Join(modesErr, peersErr, onlyErr); err != nil {
		return err
	}
	rivals = slices.DeleteFunc(rivals, func(c contender) bool {
		if c.program == "" {
			fmt.Fprintf(b.out, "%s is not installed, and is left out\n", c)
		}
		return c.program == ""
	})
	summary := []string{"\ntlsmedic's cost over the best peer's\tmode\tmultiple\tbest peer"}
	for _, m := range modes {
		for _, w := range chosen {
			entries := b.race(ctx, w, m, append(rivals, b.tlsmedic()))
			if err := ctx.Err(); err != nil {
				return err
			}
			b.show(w, m, entries)
			ours := entries[len(entries)-1]
			if ours.err != nil {
				return fmt.Errorf("tlsmedic failed at %s: %w", w, ours.err)
			}
			summary = append(summary, fmt.Sprintf("%s\t%s\t%s", w, m, multiple(ours, entries[:len(entries)-1])))
		}
	}
	b.table(summary)
	return nil
}

// race has the contenders take turns, so that a noisy spell falls on them all.
func (b *bench) race(ctx context.Context, w workload, m mode, contenders []contender) (entries []*entry) {
	for _, c := range contenders {
		if m == tunnel || !c.tunnelOnly {
			entries = append(entries, &entry{contender: c})
		}
	}
	rounds := b.rounds
	if w.fresh {
		rounds = min(rounds, freshRounds)
	}
	for round := 1; round <= rounds; round++ {
		for _, e := range entries {
			if e.err == nil {
				e.err = b.takeTurn(ctx, w, m, e)
			}
			if e.process != nil && (w.fresh || round == rounds) {
				e.process.stop()
				e.process = nil
			}
		}
	}
	return entries
}

func (b *bench) takeTurn(ctx context.Context, w workload, m mode, e *entry) (err error) {
	if e.process == nil {
		if e.process, err = b.launch(ctx, e.contender, m); err != nil {
			return err
		}
	}
	cost, other, err := w.run(b, ctx, e.process)
	e.costs, e.others = append(e.costs, cost), append(e.others, other)
	return err
}

// multiple returns two cells: our cost over the cheapest peer's, and that peer.
func multiple(ours *entry, peers []*entry) string {
	var best *entry
	for _, e := range peers {
		if e.err == nil && median(e.costs) > 0 && (best == nil || median(e.costs) < median(best.costs)) {
			best = e
		}
	}
	if best == nil {
		return "-\tnone ran"
	}
	return fmt.Sprintf("%.2f\t%s", median(ours.costs)/median(best.costs), best.name)
}

func (b *bench) show(w workload, m mode, entries []*entry) {
	rows := []string{fmt.Sprintf("\n%s, %s\t%s\trange\t%s", w, m, w.cost, w.other)}
	var failures []string
	for _, e := range entries {
		if e.err != nil {
			failures = append(failures, fmt.Sprintf("%s failed: %v", e.name, e.err))
			continue
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%.1f to %.1f\t%.1f", e.name, median(e.costs), slices.Min(e.costs), slices.Max(e.costs), median(e.others)))
	}
	b.table(append(rows, failures...))
}

// table aligns rows whose cells are parted by tabs.
func (b *bench) table(rows []string) {
	aligned := tabwriter.NewWriter(b.out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(aligned, strings.Join(rows, "\n"))
	aligned.Flush()
}
