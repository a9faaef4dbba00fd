//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// The smaller size of each pair. The larger is ten times as much.
const (
	baseMiB     = 1024
	baseTunnels = 900
	baseHosts   = 1000
	baseRecords = 100_000
)

// spareDescriptors is what a process needs beside its two for each tunnel.
const spareDescriptors = 200

// A study measures tlsmedic alone, and returns the rows of a table.
type study struct {
	name string
	run  func(*bench, context.Context, []mode) ([]string, error)
}

func (s study) String() string { return s.name }

var studies = []study{
	{"startup", (*bench).startup},
	{"first", (*bench).firstConnection},
	{"resume", (*bench).resume},
	{"size", (*bench).size},
	{"tunnels", (*bench).tunnels},
	{"hosts", (*bench).hosts},
	{"history", (*bench).history},
	{"link", (*bench).link},
	{"unread", (*bench).unread},
	{"parent", (*bench).behindParent},
}

func (b *bench) scale(ctx context.Context) error {
	modes, modesErr := pick([]mode{tunnel, intercept}, b.modes)
	chosen, onlyErr := pick(studies, b.only)
	if err := errors.Join(modesErr, onlyErr); err != nil {
		return err
	}
	for _, s := range chosen {
		rows, err := s.run(b, ctx, modes)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		fmt.Fprintln(b.out)
		b.table(rows)
	}
	return nil
}

const tenfoldColumns = "\ttime\tCPU\tpeak memory\tdescriptors"

// tenfold measures at a size and at ten times that, and returns a row for each and one for the growth.
func (b *bench) tenfold(base int, label func(size int) string, measure func(size int) (span, error)) (rows []string, err error) {
	var spans [2]span
	for i, size := range []int{b.shrunk(base), 10 * b.shrunk(base)} {
		if spans[i], err = measure(size); err != nil {
			return nil, err
		}
		s := spans[i]
		rows = append(rows, fmt.Sprintf("%s\t%.2f s\t%.2f s\t%.1f MiB\t%d", label(size), s.wall.Seconds(), s.cpu().Seconds(), s.after.peak/1024, s.after.descriptors))
	}
	small, large := spans[0], spans[1]
	return append(rows, fmt.Sprintf("  growth\t×%.1f\t×%.1f\t×%.1f\t",
		large.wall.Seconds()/small.wall.Seconds(), large.cpu().Seconds()/small.cpu().Seconds(), large.after.peak/small.after.peak)), nil
}

// onDaemon runs measure on a new daemon that asks the lab's DNS.
func onDaemon[T any](ctx context.Context, b *bench, m mode, measure func(*process) (T, error)) (result T, err error) {
	p, err := b.launch(ctx, b.tlsmedic(), m, "--dns", b.lab.DNS.Addr)
	if err != nil {
		return result, err
	}
	defer p.stop()
	return measure(p)
}

// tenfoldDaemons is tenfold in each mode, with a new daemon for each size.
func (b *bench) tenfoldDaemons(ctx context.Context, title string, modes []mode, base int, label func(int) string, measure func(*process, int) (span, error)) ([]string, error) {
	rows := []string{title + tenfoldColumns}
	for _, m := range modes {
		more, err := b.tenfold(base, func(size int) string { return label(size) + ", " + string(m) }, func(size int) (span, error) {
			return onDaemon(ctx, b, m, func(p *process) (span, error) { return measure(p, size) })
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

func (b *bench) size(ctx context.Context, modes []mode) ([]string, error) {
	label := func(mib int) string { return words.Bytes(int64(mib) << 20) }
	return b.tenfoldDaemons(ctx, "one download", modes, baseMiB, label, func(p *process, mib int) (span, error) {
		return p.during(func() error { return b.visit(ctx, p, originHost, int64(mib)<<20) })
	})
}

// tunnels holds both the clients' and the origin's ends in this process, so it needs as many descriptors as the proxy.
func (b *bench) tunnels(ctx context.Context, _ []mode) ([]string, error) {
	var limit syscall.Rlimit
	need := uint64(2*10*b.shrunk(baseTunnels) + spareDescriptors)
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err == nil && limit.Cur < need {
		return nil, fmt.Errorf("needs %d descriptors and may have %d: raise \"ulimit -Hn\", or give -shrink", need, limit.Cur)
	}
	return b.tenfoldDaemons(ctx, "open connections", []mode{tunnel}, baseTunnels, strconv.Itoa, func(p *process, count int) (span, error) {
		var clients []*client
		defer func() { hangUp(clients) }()
		return p.during(func() (err error) {
			clients, err = b.open(ctx, p, count, smallSize)
			return err
		})
	})
}

func (b *bench) hosts(ctx context.Context, modes []mode) ([]string, error) {
	b.lab.Site("*.many.test", &lab.Origin{Handler: sized()})
	return b.tenfoldDaemons(ctx, "distinct hosts", modes, baseHosts, strconv.Itoa, func(p *process, count int) (span, error) {
		return p.during(func() error {
			return each(ctx, count, func(ctx context.Context, i int) error {
				return b.visit(ctx, p, fmt.Sprintf("h%d.many.test", i), smallSize)
			})
		})
	})
}
