//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	// linkHost is not localhost, which would skip the link.
	linkHost    = "linked.test"
	linkMiB     = 1024
	linkStreams = 1000
	// streamSize is what each of the streams downloads, all at once.
	streamSize = 1 << 20
)

// link measures the two ends of a protected link on clean loopback, as new daemons for each row.
func (b *bench) link(ctx context.Context, _ []mode) ([]string, error) {
	b.lab.Site(linkHost, &lab.Origin{Handler: sized()})
	size, streams := int64(b.shrunk(linkMiB))<<20, b.shrunk(linkStreams)
	one, err := b.overLink(ctx, size, func(client *process) error { return b.visit(ctx, client, linkHost, size) })
	if err != nil {
		return nil, err
	}
	many, err := b.overLink(ctx, int64(streams)*streamSize, func(p *process) error {
		_, err := downloadTogether(ctx, func(ctx context.Context) (*client, error) { return b.connect(ctx, p, linkHost) }, streams, streamSize)
		return err
	})
	return []string{
		"the protected link\tspeed\tclient's CPU\tgateway's CPU\tclient's peak memory\tgateway's peak memory",
		fmt.Sprintf("one download of %d MiB\t%s", size>>20, one),
		fmt.Sprintf("%d streams of %d MiB at once\t%s", streams, streamSize>>20, many),
	}, err
}

func spareUDPAddress() *net.UDPAddr {
	spare := lab.ListenUDP()
	defer spare.Close()
	return spare.LocalAddr().(*net.UDPAddr)
}

// launchLink starts both ends of a link. Route returns the address by which the client reaches the gateway's.
func (b *bench) launchLink(ctx context.Context, route func(*net.UDPAddr) string) (client, gateway *process, err error) {
	address, key := spareUDPAddress(), filepath.Join(b.dir, "link.key")
	gateway, err = b.launch(ctx, b.tlsmedic(), tunnel, "--dns", b.lab.DNS.Addr, "--link-listen", address.String(), "--link-key-file", key)
	if err != nil {
		return nil, nil, err
	}
	if client, err = b.launch(ctx, b.tlsmedic(), tunnel, "--upstream-proxy", "quic://"+route(address), "--link-key-file", key); err != nil {
		gateway.stop()
	}
	return client, gateway, err
}

// overLink returns the cells of a row for work, which carries size bytes.
func (b *bench) overLink(ctx context.Context, size int64, work func(client *process) error) (string, error) {
	client, gateway, err := b.launchLink(ctx, (*net.UDPAddr).String)
	if err != nil {
		return "", err
	}
	defer gateway.stop()
	defer client.stop()

	var atClient span
	atGateway, err := gateway.during(func() (err error) {
		atClient, err = client.during(func() error { return work(client) })
		return err
	})
	return fmt.Sprintf("%.0f MiB/s\t%.2f s\t%.2f s\t%.0f MiB\t%.0f MiB", float64(size>>20)/atClient.wall.Seconds(),
		atClient.cpu().Seconds(), atGateway.cpu().Seconds(), atClient.after.peak/1024, atGateway.after.peak/1024), err
}

// downloadTogether opens every stream before any of them downloads, and returns how long the downloads took.
func downloadTogether(ctx context.Context, connect func(context.Context) (*client, error), streams int, size int64) (time.Duration, error) {
	clients := make([]*client, streams)
	defer hangUp(clients)
	err := each(ctx, streams, func(ctx context.Context, i int) (err error) {
		clients[i], err = connect(ctx)
		return err
	})
	start := time.Now()
	var downloads errgroup.Group
	for i := 0; i < streams && err == nil; i++ {
		downloads.Go(func() error { return clients[i].fetch(size) })
	}
	err = errors.Join(err, downloads.Wait())
	return time.Since(start), err
}
