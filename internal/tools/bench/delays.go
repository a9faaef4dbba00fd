//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	// samplesPerRound makes up for how short each sample of a delay is.
	samplesPerRound = 4
	// slowFlight plays a distant server. A proxy that waited for its probe first would add as much again.
	slowFlight = 100 * time.Millisecond
	// The rest of a resumed download is shorter than resumeAt, and so is not damaged again.
	resumeSize, resumeAt = 8 << 20, 5 << 20
)

// added times base and task in turn, and returns a row with their medians and the difference.
func (b *bench) added(label string, base, task func(sample int) error) (string, error) {
	var millis [2][]float64
	for sample := range b.rounds * samplesPerRound {
		for i, do := range []func(int) error{base, task} {
			start := time.Now()
			if err := do(sample); err != nil {
				return "", err
			}
			millis[i] = append(millis[i], time.Since(start).Seconds()*1000)
		}
	}
	without, with := median(millis[0]), median(millis[1])
	return fmt.Sprintf("%s\t%.1f ms\t%.1f ms\t%+.1f ms", label, without, with, with-without), nil
}

func (b *bench) startup(ctx context.Context, modes []mode) ([]string, error) {
	rows := []string{"start-up\ttrue\trun -- true\tadded\tidle serve"}
	for _, m := range modes {
		args := []string{b.binary, "run", "--", "true"}
		if m == intercept {
			args = []string{b.binary, "run", "--intercept", "all", "--", "true"}
		}
		row, err := b.added(string(m),
			func(int) error { return b.command(ctx, "true").Run() },
			func(int) error { return b.command(ctx, args...).Run() })
		if err != nil {
			return nil, err
		}
		idle, err := onDaemon(ctx, b, m, func(p *process) (usage, error) {
			time.Sleep(min(rest, b.turn))
			return usageOf(p.pid)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f MiB", row, idle.resident/1024))
	}
	return rows, nil
}

// firstConnection gives every sample a new name, so that no verdict or answer is cached.
func (b *bench) firstConnection(ctx context.Context, modes []mode) ([]string, error) {
	origin := b.lab.Site("*.slow.test", &lab.Origin{Handler: sized(), TLS: func(config *tls.Config) {
		config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			time.Sleep(slowFlight)
			return nil, nil
		}
	}})
	direct := func(int) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.lab.HostPort(origin.IP))
		if err != nil {
			return err
		}
		c, err := b.handshake(ctx, conn, "direct.slow.test")
		if err != nil {
			return err
		}
		defer c.Close()
		return c.fetch(smallSize)
	}
	rows := []string{fmt.Sprintf("first request to a host that takes %v to answer a hello\tdirect\tproxied\tadded", slowFlight)}
	for _, m := range modes {
		row, err := onDaemon(ctx, b, m, func(p *process) (string, error) {
			return b.added(string(m), direct, func(sample int) error { return b.visit(ctx, p, fmt.Sprintf("h%d.slow.test", sample), smallSize) })
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (b *bench) resume(ctx context.Context, _ []mode) ([]string, error) {
	file := lab.File(lab.Bytes(1, resumeSize))
	// With a connection for each request, the damage falls in the same place each time.
	closing := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		file.ServeHTTP(w, r)
	})
	link := lab.Always(lab.FlipDown, resumeAt)
	b.lab.Site("intact.test", &lab.Origin{Handler: closing})
	b.lab.Site("damaged.test", &lab.Origin{Handler: closing, Link: link})
	row, err := onDaemon(ctx, b, intercept, func(p *process) (string, error) {
		return b.added(string(intercept),
			func(int) error { return b.visit(ctx, p, "intact.test", resumeSize) },
			func(int) error { return b.visit(ctx, p, "damaged.test", resumeSize) })
	})
	if want := b.rounds * samplesPerRound; err == nil && link.Hits() != want {
		err = fmt.Errorf("%d downloads met %d faults", want, link.Hits())
	}
	return []string{"resume of an 8 MiB download\tintact\tdamaged once\tadded", row}, err
}
