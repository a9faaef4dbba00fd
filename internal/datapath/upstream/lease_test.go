package upstream

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A bench is a pool with one origin.
type bench struct {
	*testing.T
	*Pool
	http2 bool
}

func newBench(t *testing.T, http2 bool) *bench {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 5<<10)) }))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetHTTP1(!http2)
	origin.Config.Protocols.SetUnencryptedHTTP2(http2)
	origin.Start()
	b := &bench{T: t, http2: http2, Pool: NewPool(func(context.Context, dial.Route, steer.Offer) (steer.Origin, error) {
		conn, err := net.Dial("tcp", origin.Listener.Addr().String())
		return steer.Origin{Conn: conn, HTTP2: http2}, err
	}, budget.New(64<<20))}
	t.Cleanup(func() { b.Close(); origin.Close() })
	return b
}

func (b *bench) borrowerOf(route dial.Route) *Borrower {
	borrower := b.Borrower(route, steer.Offer{HTTP2: b.http2})
	b.Cleanup(borrower.Close)
	return borrower
}

func (b *bench) borrower() *Borrower { return b.borrowerOf(dial.Route{}) }

// get returns the slot that carried a request, which the caller must release.
func (b *bench) get(borrower *Borrower, need Need) Slot {
	b.Helper()
	slot, err := borrower.Acquire(b.Context(), need)
	if err != nil {
		b.Fatal(err)
	}
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	req.Body = nil
	req.Header.Set("Host", req.Host)
	reply, err := slot.RoundTrip(Call{Request: req})
	if err != nil {
		b.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
	return slot
}

func TestWhoMayReuseAnIdleConnection(t *testing.T) {
	viaParent := dial.Route{Parents: []*url.URL{{Host: "gate.test:3128"}}}
	for name, c := range map[string]struct {
		sameClient, private, retired bool
		route                        dial.Route
		need                         Need
		reused                       bool
	}{
		"another client's GET":  {need: Any, reused: true},
		"another client's POST": {need: Own},
		"another parent":        {route: viaParent, need: Any},
		"the name with a dot":   {route: dial.Route{Absolute: true}, need: Any},
		"its own POST":          {sameClient: true, need: Own, reused: true},
		"a retry":               {sameClient: true, need: New},
		"after a fault":         {sameClient: true, retired: true, need: Any},
		"another, after NTLM":   {private: true, need: Any},
		"itself, after NTLM":    {sameClient: true, private: true, need: Own, reused: true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, http2 := range []bool{false, true} {
				b := newBench(t, http2)
				first, second := b.borrower(), b.borrowerOf(c.route)
				if c.sameClient {
					second = first
				}
				if c.private {
					first.KeepPrivate()
				}
				slot := b.get(first, Any)
				if c.retired {
					slot.Conn.Retire()
				}
				slot.Release()
				next := b.get(second, c.need)
				next.Release()
				if reused := next.Conn == slot.Conn; reused != c.reused {
					t.Errorf("HTTP/2 %v: reused %v", http2, reused)
				}
			}
		})
	}
}

func TestBusyConnectionIsSharedOnlyOverHTTP2AndOnlyByOneClient(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		b := newBench(t, http2)
		one, other := b.borrower(), b.borrower()
		busy, err := one.Acquire(t.Context(), Any)
		if err != nil {
			t.Fatal(err)
		}
		own, foreign := b.get(one, Any), b.get(other, Any)
		if (own.Conn == busy.Conn) != http2 || busy.Conn.Shared() != http2 || foreign.Conn == busy.Conn {
			t.Errorf("HTTP/2 %v: shared %v", http2, busy.Conn.Shared())
		}
		busy.Release()
		own.Release()
		foreign.Release()
	}
}

func TestPoolIsBounded(t *testing.T) {
	b := newBench(t, false)
	borrower := b.borrower()
	var slots []Slot
	for range idlePerTarget + 3 {
		slots = append(slots, b.get(borrower, New))
	}
	open := 0
	for _, slot := range slots {
		slot.Release()
		if slot.Conn.hasRoom() {
			open++
		}
	}
	if open != idlePerTarget {
		t.Errorf("%d connections are kept", open)
	}
}

func TestFullPoolGivesUpItsOldestConnection(t *testing.T) {
	b := newBench(t, true)
	var slots []Slot
	for port := range idleLimit + 1 {
		slots = append(slots, b.get(b.borrowerOf(dial.Route{Target: inspect.Target{Port: port}}), Any))
		slots[port].Release()
	}
	for i, slot := range slots {
		if slot.Conn.hasRoom() == (i == 0) {
			t.Errorf("connection %d: kept %v", i, slot.Conn.hasRoom())
		}
	}
}

func TestNewConnectionTakesThePlaceOfThoseWhoseClientsHaveGone(t *testing.T) {
	b := newBench(t, false)
	gone, idle := b.borrower(), b.borrower()
	orphan, kept := b.get(gone, Own), b.get(idle, Own)
	orphan.Release()
	kept.Release()
	gone.Close()
	b.get(b.borrower(), Own).Release()
	if orphan.Conn.hasRoom() || !kept.Conn.hasRoom() {
		t.Errorf("open: %v for the client that has gone, %v for the idle one", orphan.Conn.hasRoom(), kept.Conn.hasRoom())
	}
}

func TestWindowsNarrowAsTheBudgetFills(t *testing.T) {
	b := newBench(t, true)
	borrower, windows := b.borrower(), map[int64]int{}
	var slots []Slot
	for range 100 {
		slot, err := borrower.Acquire(t.Context(), Any)
		if err != nil {
			t.Fatal(err)
		}
		slots = append(slots, slot)
		windows[slot.Conn.http2.window]++
	}
	if want := map[int64]int{wideWindow: 8, mediumWindow: 48, narrowWindow: 44}; !maps.Equal(windows, want) {
		t.Errorf("%v, want %v", windows, want)
	}
	for _, slot := range slots {
		slot.Release()
	}
	if b.budget.Used() != 0 {
		t.Errorf("%d bytes were not given back", b.budget.Used())
	}
}
