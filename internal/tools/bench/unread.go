//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	// sidecarLimit is what tlsmedic sets for itself in a container of 256 MiB.
	sidecarLimit = "GOMEMLIMIT=205MiB"
	// warmSize is read before a stream stalls, so that its window has grown.
	warmSize = 256 << 10
)

// unread measures both ends of a link, with the sidecar's memory limit, when nobody reads its streams.
func (b *bench) unread(ctx context.Context, _ []mode) ([]string, error) {
	b.environment = []string{sidecarLimit}
	defer func() { b.environment = nil }()
	downloads, err := b.stall(ctx, true)
	if err != nil {
		return nil, err
	}
	uploads, err := b.stall(ctx, false)
	return []string{
		fmt.Sprintf("%d link streams that nobody reads\tclient's peak memory\tgateway's peak memory", b.shrunk(linkStreams)),
		"downloads\t" + downloads, "uploads\t" + uploads,
	}, err
}

// stall floods streams in one direction until no more bytes move, and returns the cells of a row.
func (b *bench) stall(ctx context.Context, down bool) (string, error) {
	near, gateway, err := b.launchLink(ctx, func(gateway *net.UDPAddr) string { return b.delayedPath(gateway).Addr.String() })
	if err != nil {
		return "", err
	}
	defer gateway.stop()
	defer near.stop()
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()

	var written atomic.Int64
	block, warmed := make([]byte, 16<<10), make(chan struct{}, b.shrunk(linkStreams))
	play := func(conn net.Conn, sender bool) {
		context.AfterFunc(ctx, func() { conn.Close() })
		if !sender {
			if _, err := io.CopyN(io.Discard, conn, warmSize); err == nil { // A probe's connection ends sooner.
				warmed <- struct{}{}
			}
		}
		for err := error(nil); sender && err == nil; written.Add(1) {
			_, err = conn.Write(block)
		}
	}
	b.lab.DNS.Set(linkHost, lab.At("127.0.0.1"))
	config := net.ListenConfig{Control: smallBuffers}
	config.SetMultipathTCP(false)
	origin, err := config.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer origin.Close()
	go func() {
		for conn, err := origin.Accept(); err == nil; conn, err = origin.Accept() {
			go play(conn, down)
		}
	}()
	target := fmt.Sprint(linkHost, ":", origin.Addr().(*net.TCPAddr).Port)
	err = each(ctx, b.shrunk(linkStreams), func(ctx context.Context, _ int) error {
		conn, err := (&net.Dialer{Control: smallBuffers}).DialContext(ctx, "tcp", near.address)
		if err != nil {
			return err
		}
		if _, _, err = parent.Connect(ctx, conn, &url.URL{Scheme: "http", Host: near.address}, target, nil); err != nil {
			return errors.Join(err, conn.Close())
		}
		go play(conn, !down)
		select {
		case <-warmed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return "", err
	}
	for before := int64(-1); before != written.Load(); time.Sleep(2 * rest) {
		before = written.Load()
	}
	atClient, clientErr := usageOf(near.pid)
	atGateway, gatewayErr := usageOf(gateway.pid)
	return fmt.Sprintf("%.0f MiB\t%.0f MiB", atClient.peak/1024, atGateway.peak/1024), errors.Join(ctx.Err(), clientErr, gatewayErr)
}

// smallBuffers keeps the kernel from taking megabytes of each stream, as it does with loopback's large segments.
func smallBuffers(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { // Without an option, the streams only take longer to stall.
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400)
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 32<<10)
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, 32<<10)
	})
}
