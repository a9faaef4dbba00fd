package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// distant makes each TCP handshake slow, and counts them.
func (w *world) distant() *atomic.Int32 {
	dials := new(atomic.Int32)
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		dials.Add(1)
		time.Sleep(4 * moment)
		return w.Dial(ctx, to)
	}
	return dials
}

func TestProbeOfADistantServerConnectsBeforeTheHelloOnAnyPort(t *testing.T) {
	w := newWorld(t, false)
	dials := w.distant()
	w.Site(site, &lab.Origin{IP: middleIP})
	w.connect(site, "")
	lab.Eventually(w, true, func() bool { return dials.Load() == 2 })
}

func TestServerOfAnotherProtocolGetsOneStrayConnectionAtMost(t *testing.T) {
	w := newWorld(t, false)
	dials := w.distant()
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
