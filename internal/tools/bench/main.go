//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	binary                  string
	scale, distant, damaged bool
	rounds                  int
	turn                    time.Duration
	shrink                  int
	// Each list picks by name. Empty means all.
	modes, peers, only string
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == goproxyCommand {
		exit(serveGoproxy(os.Args[2:]))
	}
	var o options
	flag.StringVar(&o.binary, "bin", "bin/tlsmedic", "the tlsmedic binary")
	flag.BoolVar(&o.scale, "scale", false, "measure tlsmedic alone: start-up, delays, and ten times the work")
	flag.BoolVar(&o.distant, "distant", false, "measure times across a link of 50 ms and 100 Mbit/s, in a network namespace; needs curl")
	flag.BoolVar(&o.damaged, "damaged", false, "measure the protected link beside wireguard-go on a damaged path, in a network namespace")
	flag.IntVar(&o.rounds, "rounds", 5, "turns that each contender takes at a workload")
	flag.DurationVar(&o.turn, "turn", time.Second, "how long a turn lasts")
	flag.IntVar(&o.shrink, "shrink", 1, "divide every size by this, for a trial")
	flag.StringVar(&o.modes, "modes", "", "some of tunnel,intercept")
	flag.StringVar(&o.peers, "peers", "", "some of goproxy,squid,tinyproxy,mitmproxy")
	flag.StringVar(&o.only, "only", "", "some of bulk,connections,requests,idle; with -scale, of startup,first,resume,size,tunnels,hosts,history,link,unread,parent")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, o)
	stop()
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, out io.Writer, o options) (err error) {
	if o.rounds < 1 || o.shrink < 1 || o.turn <= 0 {
		return errors.New("-rounds, -turn and -shrink must be above zero")
	}
	if o.binary, err = filepath.Abs(o.binary); err == nil {
		_, err = exec.LookPath(o.binary)
	}
	if err != nil {
		return fmt.Errorf("%w; run \"make build\", or give -bin", err)
	}
	if o.distant || o.damaged {
		if os.Getenv(namespaceVariable) == "" {
			return runInNamespace(ctx, out)
		}
		if err := startDistantLink(); err != nil {
			return err
		}
	}
	b, err := newBench(out, o)
	if err != nil {
		return err
	}
	defer b.close()
	fmt.Fprintln(out, machine())
	switch {
	case o.distant:
		return b.distantTimes(ctx)
	case o.damaged:
		return b.damagedSpeeds(ctx)
	case o.scale:
		return b.scale(ctx)
	}
	return b.compare(ctx)
}

// pick returns the items that a comma-separated list names, or all for an empty list.
func pick[T fmt.Stringer](items []T, list string) ([]T, error) {
	if list == "" {
		return items, nil
	}
	var picked []T
	for name := range strings.SplitSeq(list, ",") {
		at := slices.IndexFunc(items, func(item T) bool { return item.String() == strings.TrimSpace(name) })
		if at < 0 {
			return nil, fmt.Errorf("%q is not one of %v", name, items)
		}
		picked = append(picked, items[at])
	}
	return picked, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
