package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestProbeOfADistantServerConnectsBeforeTheHelloOnAnyPort(t *testing.T) {
	w := newWorld(t, false)
	var dials atomic.Int32
	second := make(chan struct{})
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if dials.Add(1) == 2 {
			close(second)
		}
		select { // The client's TCP handshake lasts until the probe's has begun.
		case <-second:
		case <-ctx.Done():
		}
		return w.Dial(ctx, to)
	}
	w.Site(site, &lab.Origin{IP: middleIP})
	if _, _, reply := w.connect(site, ""); reply.StatusCode != http.StatusOK || dials.Load() != 2 {
		t.Errorf("%s, after %d connections", reply.Status, dials.Load())
	}
}

func TestServerOfAnotherProtocolGetsOneStrayConnectionAtMost(t *testing.T) {
	w := newWorld(t, false)
	var dials atomic.Int32
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		dials.Add(1)
		time.Sleep(4 * moment) // The server is distant.
		return w.Dial(ctx, to)
	}
	w.DNS.Set(site, lab.At(middleIP))
	w.ServeTCP(middleIP, func(conn *net.TCPConn) { fmt.Fprint(conn, "220 mail\n") })
	const clients = 3
	for range clients {
		_, reader, _ := w.connect(site, "")
		must(io.ReadAll(reader))
	}
	if dials.Load() > clients+1 {
		t.Errorf("%d connections for %d clients", dials.Load(), clients)
	}
}
