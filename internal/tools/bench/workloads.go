//go:build linux

package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	bulkSize  = 64 << 20
	smallSize = 1 << 10
	// crowd is how many clients make small requests at once.
	crowd = 16
	// Each of idleCount connections carries idleSize first, so that any buffer that grows with use has grown.
	idleCount = 2000
	idleSize  = 64 << 10
	// rest lets a proxy finish what it was doing before its memory is read.
	rest = time.Second
)

// A workload gives a cost, by which contenders are ranked, and one more figure.
type workload struct {
	name, cost, other string
	// fresh gives every turn a new process, since memory that was freed is seldom given back.
	fresh bool
	run   func(*bench, context.Context, *process) (cost, other float64, err error)
}

func (w workload) String() string { return w.name }

var workloads = []workload{
	{name: "bulk", cost: "CPU ms per GiB", other: "MiB/s", run: (*bench).bulk},
	{name: "connections", cost: "CPU µs per connection", other: "connections/s", run: (*bench).connections},
	{name: "requests", cost: "CPU µs per request", other: "requests/s", run: (*bench).requests},
	{name: "idle", cost: "KiB per connection", other: "descriptors per connection", run: (*bench).idle, fresh: true},
}

func (b *bench) bulk(ctx context.Context, p *process) (cost, other float64, err error) {
	size := max(1, bulkSize/int64(b.shrink))
	micros, rate, err := b.onOpenConnections(ctx, p, 1, size)
	mib := float64(size) / (1 << 20)
	return micros / 1000 / (mib / 1024), rate * mib, err
}

func (b *bench) requests(ctx context.Context, p *process) (cost, other float64, err error) {
	return b.onOpenConnections(ctx, p, crowd, smallSize)
}

func (b *bench) connections(ctx context.Context, p *process) (cost, other float64, err error) {
	return b.repeat(ctx, p, crowd, func(int) error { return b.visit(ctx, p, originHost, smallSize) })
}

func (b *bench) onOpenConnections(ctx context.Context, p *process, count int, size int64) (micros, rate float64, err error) {
	clients, err := b.open(ctx, p, count, smallSize)
	defer hangUp(clients)
	if err != nil {
		return 0, 0, err
	}
	return b.repeat(ctx, p, count, func(worker int) error { return clients[worker].fetch(size) })
}

// repeat has each worker do task for one turn. It returns the proxy's CPU microseconds per task, and tasks per second.
func (b *bench) repeat(ctx context.Context, p *process, workers int, task func(worker int) error) (micros, rate float64, err error) {
	var done atomic.Int64
	s, err := p.during(func() error {
		turn, cancel := context.WithTimeout(ctx, b.turn)
		defer cancel()
		var group errgroup.Group
		for worker := range workers {
			group.Go(func() (err error) {
				for first := true; err == nil && (first || turn.Err() == nil); first = false {
					err = task(worker)
					done.Add(1)
				}
				return err
			})
		}
		return group.Wait()
	})
	tasks := float64(done.Load())
	return s.cpu().Seconds() * 1e6 / tasks, tasks / s.wall.Seconds(), err
}

// idle measures what more connections add, once the first few have used up the memory that start-up left free.
func (b *bench) idle(ctx context.Context, p *process) (cost, other float64, err error) {
	count := b.shrunk(idleCount)
	first, err := b.open(ctx, p, count/4, idleSize)
	defer hangUp(first)
	if err != nil {
		return 0, 0, err
	}
	time.Sleep(min(rest, b.turn))
	var clients []*client
	s, err := p.during(func() (err error) {
		clients, err = b.open(ctx, p, count, idleSize)
		time.Sleep(min(rest, b.turn))
		return err
	})
	hangUp(clients)
	return (s.after.resident - s.before.resident) / float64(count), float64(s.after.descriptors-s.before.descriptors) / float64(count), err
}

func (b *bench) shrunk(size int) int { return max(1, size/b.shrink) }
