//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	linkRoundTrip  = 20 * time.Millisecond
	flipEvery      = 100_000
	damagedStreams = 8
	damagedSize    = 8 << 20
)

// A carrier takes downloads across a damaged path.
type carrier struct {
	name    string
	connect func(context.Context) (*client, error)
	speeds  []float64
}

func (b *bench) delayedPath(server *net.UDPAddr) *lab.DatagramPath {
	path := b.lab.NewDatagramPath(server)
	path.Delay.Store(int64(linkRoundTrip / 2))
	return path
}

// damagedPath returns an address that leads to server, late and with flipped bits.
func (b *bench) damagedPath(server *net.UDPAddr) string {
	path := b.delayedPath(server)
	path.FlipEvery.Store(flipEvery)
	return path.Addr.String()
}

// damagedSpeeds has the protected link and wireguard-go take turns at parallel downloads.
func (b *bench) damagedSpeeds(ctx context.Context) error {
	b.lab.Site(linkHost, &lab.Origin{Handler: sized()})
	near, gateway, err := b.launchLink(ctx, b.damagedPath)
	if err != nil {
		return err
	}
	defer gateway.stop()
	defer near.stop()
	carriers := []*carrier{{name: "tlsmedic", connect: func(ctx context.Context) (*client, error) { return b.connect(ctx, near, linkHost) }}}

	if program := installed("wireguard-go"); program != "" {
		stop, err := b.startWireGuard(ctx, program)
		defer stop()
		if err != nil {
			return fmt.Errorf("wireguard-go: %w", err)
		}
		// WireGuard leaves a damaged packet to the TCP inside it, so the sender's congestion control decides its speed.
		available, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_available_congestion_control")
		for _, algorithm := range []string{"cubic", "bbr"} {
			if slices.Contains(strings.Fields(string(available)), algorithm) {
				connect, err := b.serveOverWireGuard(ctx, algorithm)
				if err != nil {
					return fmt.Errorf("wireguard-go with %s: %w", algorithm, err)
				}
				carriers = append(carriers, &carrier{name: "wireguard-go, TCP with " + algorithm, connect: connect})
			}
		}
	}

	size := int64(b.shrunk(damagedSize))
	for range b.rounds {
		for _, c := range carriers {
			took, err := downloadTogether(ctx, c.connect, damagedStreams, size)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.speeds = append(c.speeds, float64(damagedStreams*size*8)/1e6/took.Seconds())
		}
	}
	rows := []string{fmt.Sprintf("%d downloads at %v, a flip in every %d kB\tMbit/s in all\trange", damagedStreams, linkRoundTrip, flipEvery/1000)}
	for _, c := range carriers {
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%.1f–%.1f", c.name, median(c.speeds), slices.Min(c.speeds), slices.Max(c.speeds)))
	}
	b.table(rows)
	return nil
}
