package link

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/tlsmedic/tlsmedic/inspect"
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

func TestDamageIsHealedAndCounted(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	conn := p.dial()
	p.path.FlipEvery.Store(50_000)
	roundTrip(t, conn, lab.Bytes(1, 2<<20))
	p.path.FlipEvery.Store(0)
	// A flip in the connection's ID looks like loss. One direction alone would come to half.
	flips, counted := p.path.Flips.Load(), int64(0)
	for counted < flips*2/3 {
		f := p.nextFinding()
		counted += int64(f.Evidence.Packets)
		if f.Kind != inspect.DamagedPackets || f.Fate != inspect.Spared || f.Evidence.Remedy != inspect.RemedyLink {
			t.Errorf("%+v", f)
		}
	}
	if counted > flips || flips < 20 {
		t.Errorf("%d of %d damaged packets were counted", counted, flips)
	}
}

func TestLossIsNoDamage(t *testing.T) {
	t.Parallel()
	p := newPair(t, echo)
	p.path.DropEvery.Store(50_000)
	conn := p.dial()
	roundTrip(t, conn, lab.Bytes(1, 1<<20))
	conn.Close()
	if found := p.findings(); len(found) > 0 {
		t.Errorf("%+v", found)
	}
}

func TestTunnelSurvivesANewAddress(t *testing.T) {
	t.Parallel()
	moved := make(chan struct{})
	data := lab.Bytes(4, 1<<20)
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		<-moved
		_, _ = conn.Write(data)
	})
	conn := p.dial()
	p.path.Rebind()
	close(moved)
	if got, err := io.ReadAll(conn); !bytes.Equal(got, data) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}
