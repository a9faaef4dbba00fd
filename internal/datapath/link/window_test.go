package link

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// flood returns how much conn takes before it stalls, which is more than least.
func flood(conn net.Conn, least int64) (written int64) {
	block := make([]byte, 16<<10)
	for {
		_ = conn.SetWriteDeadline(time.Now().Add(heartbeatPeriod))
		n, err := conn.Write(block)
		if written += int64(n); err != nil && (written > least || !os.IsTimeout(err)) {
			return written
		}
	}
}

func TestUnreadBytesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const limit, read = 128 << 10, 2 << 20
	for name, down := range map[string]bool{"at the client": true, "at the gateway": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory, accepted := budget.New(limit), make(chan net.Conn, 1)
			p := newPairWithin(t, memory, memory, func(r *Request) { accepted <- r.Accept() })
			p.path.Delay.Store(int64(5 * time.Millisecond))
			sender, reader := net.Conn(p.dial()), <-accepted
			defer reader.Close()
			if down {
				sender, reader = reader, sender
			}
			go func() { _, _ = io.CopyN(io.Discard, reader, read) }()
			unread, claimed := flood(sender, read)-read, memory.Used()
			// The sender may hold a packet's worth, and the last claim of a buffer cannot be refused.
			if unread <= 0 || claimed > limit/8*int64(budget.Overdraft)+4<<10 || unread > claimed+leastWindow+2*packetSize {
				t.Errorf("%d bytes are unread, and %d claimed", unread, claimed)
			}
			reader.Close()
			p.await("the window to be given back", func() bool { return memory.Used() == 0 })
		})
	}
}

func TestWindowGrowsOnlyForAFastReader(t *testing.T) {
	const roundTrip = 20 * time.Millisecond
	for perRoundTrip, want := range map[int]int64{2 << 10: leastWindow, 100 << 10: 1 << 20, 4 << 20: mostWindow} {
		memory, now := budget.New(64<<20), time.Now()
		w := newWindow(memory)
		for range 10_000 {
			now = now.Add(roundTrip * 1024 / time.Duration(perRoundTrip))
			if pause := w.pause(1024, roundTrip, now); pause > 0 {
				t.Fatalf("a pause of %v with memory to spare", pause)
			}
		}
		if got := leastWindow + memory.Used(); got != want {
			t.Errorf("%d bytes in a round trip: a window of %d, want %d", perRoundTrip, got, want)
		}
	}
}

func TestTunnelPastTheMemoryLimitWaits(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"this tlsmedic", "the gateway"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			atClient, atGateway := budget.ForLimit(256<<10), budget.ForProcess() // room for one
			if end == "the gateway" {
				atClient, atGateway = atGateway, atClient
			}
			p := newPairWithin(t, atClient, atGateway, echo)
			first := p.dial()
			if _, err := p.try(p.path.Addr); err == nil || !strings.Contains(err.Error(), end+" has "+noRoom) {
				t.Errorf("a second tunnel: %v", err)
			}
			go first.Close()
			roundTrip(t, p.dial(), hello)
		})
	}
}

func TestRefusedTunnelGivesItsMemoryBack(t *testing.T) {
	memory := budget.ForLimit(512 << 10) // room for one at each end
	p := newPairWithin(t, memory, memory, func(r *Request) { r.Refuse(http.StatusForbidden, "a rule", nil) })
	for range 3 {
		if _, err := p.try(p.path.Addr); err == nil || !strings.Contains(err.Error(), "a rule") {
			t.Fatal(err)
		}
	}
}

// quic-go doubles a window once more than half of it has been read at a quarter in each round trip.
func TestBurstAfterALullIsTooSlowToGrowAWindowThatMayNot(t *testing.T) {
	const roundTrip = 20 * time.Millisecond
	w, began := newWindow(budget.New(0)), time.Now()
	read, now := 0, began
	for pause := time.Duration(0); read <= leastWindow/2; {
		now = now.Add(pause)
		n := w.room()
		read, pause = read+n, w.pause(n, roundTrip, now)
	}
	if took, fast := now.Sub(began), 4*roundTrip*time.Duration(read)/leastWindow; took < fast*3/2 {
		t.Errorf("%d bytes in %v, and quic-go doubles the window below %v", read, took, fast)
	}
}
