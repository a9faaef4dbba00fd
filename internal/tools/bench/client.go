//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
)

const (
	// connectLimit and fetchLimit only end a run that hangs. The second allows for 10 GiB on a slow machine.
	connectLimit = 15 * time.Second
	fetchLimit   = 5 * time.Minute
	// openers is how many connections are opened at once, when many are wanted.
	openers = 8
)

// A client is one HTTP/1.1 connection. It has no goroutine, so it leaves the cores to the proxy.
type client struct {
	*tls.Conn
	replies *bufio.Reader
	target  string
}

// connect reaches host, on the lab's port, through p.
func (b *bench) connect(ctx context.Context, p *process, host string) (*client, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	if _, _, err := parent.Connect(ctx, conn, &url.URL{Scheme: "http", Host: p.address}, b.lab.HostPort(host), nil); err != nil {
		conn.Close()
		return nil, err
	}
	return b.handshake(ctx, conn, host)
}

// handshake verifies nothing, since each interceptor has a CA of its own and the client's cost is not the question.
func (b *bench) handshake(ctx context.Context, conn net.Conn, host string) (*client, error) {
	secured := tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return &client{Conn: secured, replies: bufio.NewReader(secured), target: b.lab.HostPort(host)}, nil
}

// fetch downloads size bytes, and fails if any are missing.
func (c *client) fetch(size int64) error {
	if err := c.SetDeadline(time.Now().Add(fetchLimit)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c, "GET /%d HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench\r\n\r\n", size, c.target); err != nil {
		return err
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	got, err := io.Copy(io.Discard, resp.Body)
	if err == nil && (resp.StatusCode != http.StatusOK || got != size) {
		err = fmt.Errorf("status %d with %d of %d bytes", resp.StatusCode, got, size)
	}
	return err
}

// visit makes one download on a connection of its own.
func (b *bench) visit(ctx context.Context, p *process, host string, size int64) error {
	c, err := b.connect(ctx, p, host)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.fetch(size)
}

// open returns count connections that have each carried size bytes. The caller hangs up, even after an error.
func (b *bench) open(ctx context.Context, p *process, count int, size int64) ([]*client, error) {
	clients := make([]*client, count)
	return clients, each(ctx, count, func(ctx context.Context, i int) (err error) {
		if clients[i], err = b.connect(ctx, p, p.origin); err != nil {
			return err
		}
		return clients[i].fetch(size)
	})
}

func hangUp(clients []*client) {
	for _, c := range clients {
		if c != nil {
			c.Close()
		}
	}
}

// each does count tasks, a few at a time, until one fails.
func each(ctx context.Context, count int, task func(context.Context, int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(openers)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return task(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
