package upstream

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A bench is a pool with one origin.
type bench struct {
	*testing.T
	pool  Pool
	url   string
	dials atomic.Int32
	dial  func(context.Context) (*Link, error)
}

func newBench(t *testing.T, http2 bool) *bench {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetHTTP1(!http2)
	origin.Config.Protocols.SetUnencryptedHTTP2(http2)
	origin.Start()
	b := &bench{T: t, url: origin.URL}
	b.dial = func(context.Context) (*Link, error) {
		b.dials.Add(1)
		conn, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		return NewLink(conn, "127.0.0.1", http2)
	}
	t.Cleanup(func() { b.pool.Close(); origin.Close() })
	return b
}

func (b *bench) lease() *Lease {
	lease := b.pool.Lease(Key{}, b.dial)
	b.Cleanup(lease.Close)
	return lease
}

// get returns the link that carried a request, which the caller must release.
func (b *bench) get(lease *Lease, need Need) *Link {
	b.Helper()
	req, _ := http.NewRequest(http.MethodGet, b.url, nil)
	link, _, err := lease.Acquire(req, need)
	if err != nil {
		b.Fatal(err)
	}
	reply, err := link.RoundTrip(req)
	if err != nil {
		b.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
	return link
}

func TestWhoMayReuseAnIdleLink(t *testing.T) {
	for name, c := range map[string]struct {
		sameClient, private, retired bool
		need                         Need
		reused                       bool
	}{
		"another client's GET":  {need: Any, reused: true},
		"another client's POST": {need: Own},
		"its own POST":          {sameClient: true, need: Own, reused: true},
		"a retry":               {sameClient: true, need: New},
		"after a fault":         {sameClient: true, retired: true, need: Any},
		"another, after NTLM":   {private: true, need: Any},
		"itself, after NTLM":    {sameClient: true, private: true, need: Own, reused: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, true)
			first, second := b.lease(), b.lease()
			if c.sameClient {
				second = first
			}
			if c.private {
				first.KeepPrivate()
			}
			link := b.get(first, Any)
			if c.retired {
				link.Retire()
			}
			first.Release(link)
			next := b.get(second, c.need)
			if second.Release(next); (next == link) != c.reused {
				t.Errorf("reused: %v", next == link)
			}
		})
	}
}

func TestBusyLinkIsSharedOnlyOverHTTP2AndOnlyByOneClient(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		b := newBench(t, http2)
		one, other := b.lease(), b.lease()
		busy, own, foreign := b.get(one, Any), b.get(one, Any), b.get(other, Any)
		if (own == busy) != http2 || busy.Shared() != http2 || foreign == busy {
			t.Errorf("HTTP/2 %v: %d links", http2, b.dials.Load())
		}
		one.Release(busy)
		one.Release(own)
		other.Release(foreign)
	}
}

func TestPoolIsBounded(t *testing.T) {
	b := newBench(t, true)
	lease := b.lease()
	var links []*Link
	for range idlePerKey + 3 {
		links = append(links, b.get(lease, New))
	}
	open := 0
	for _, link := range links {
		if lease.Release(link); link.hasRoom() {
			open++
		}
	}
	if open != idlePerKey {
		t.Errorf("%d links are kept", open)
	}
}

func TestFullPoolGivesUpItsOldestLink(t *testing.T) {
	b := newBench(t, true)
	var links []*Link
	for port := range idleLimit + 1 {
		lease := b.pool.Lease(Key{Target: inspect.Target{Port: port}}, b.dial)
		links = append(links, b.get(lease, Any))
		lease.Release(links[port])
	}
	for i, link := range links {
		if link.hasRoom() == (i == 0) {
			t.Errorf("link %d: kept %v", i, link.hasRoom())
		}
	}
}

func TestStreamsShareOneFaultUnlessOneFailsAfterAnotherHealed(t *testing.T) {
	var link Link
	for i, step := range []struct{ healed, news bool }{{true, true}, {true, false}, {false, true}, {false, false}, {true, false}} {
		if link.Blame(step.healed) != step.news {
			t.Errorf("step %d: want news %v", i, step.news)
		}
	}
}
