package link

import (
	"context"
	"io"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestTunnelOutlastsAnMTUThatShrinks(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	conn := p.dial()
	roundTrip(t, conn, lab.Bytes(1, 4<<20))
	p.path.Largest.Store(1280 - 48) // what the least MTU of IPv6 leaves
	roundTrip(t, conn, lab.Bytes(2, 1<<20))
}

func TestLastBytesOutlastAnOutage(t *testing.T) {
	t.Parallel()
	received := make(chan []byte, 1)
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		data, _ := io.ReadAll(conn)
		received <- data
	})
	conn := p.dial()
	p.path.Blocked.Store(true)
	_, _ = conn.Write([]byte("last words"))
	conn.Close()

	short, cancel := context.WithTimeout(t.Context(), 20*sendDelay)
	defer cancel()
	if lost := p.client.Deliver(short); lost != 1 {
		t.Errorf("in the outage, %d were lost", lost)
	}
	p.path.Blocked.Store(false)
	if lost := p.client.Deliver(t.Context()); lost != 0 {
		t.Errorf("after it, %d were lost", lost)
	}
	if got := <-received; string(got) != "last words" {
		t.Errorf("the gateway got %q", got)
	}
}

func TestBusyTunnelsAreSpreadOverLanes(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	first := p.dial()
	first.Close()
	tunnels := map[*quic.Conn]int{}
	for range 2 * laneLimit {
		tunnels[p.dial().conn]++
	}
	if len(tunnels) != laneLimit || tunnels[first.conn] != 2 {
		t.Errorf("%d connections, and %d tunnels on the one that was idle", len(tunnels), tunnels[first.conn])
	}
}
