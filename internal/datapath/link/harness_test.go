package link

import (
	"context"
	"errors"
	"flag"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // Most tests wait, so the default need not follow the cores.
	goleak.VerifyTestMain(m)
}

var (
	oldKey, newerKey = strings.Repeat("a1", keySize), strings.Repeat("b2", keySize)
	site             = inspect.Target{Host: "site.test", Port: 443}
	hello            = []byte("hello")
)

// A keyText is a key file that can be changed while it is in use.
type keyText struct{ text atomic.Value }

func (k *keyText) set(lines ...string) { k.text.Store([]byte(strings.Join(lines, "\n"))) }

func (k *keyText) ring(lines ...string) *Keyring {
	k.set(lines...)
	return &Keyring{Read: func() ([]byte, error) { return k.text.Load().([]byte), nil }}
}

// A pair is a client and a gateway, with a path between them.
type pair struct {
	t       testing.TB
	client  *Client
	gateway Gateway
	path    *lab.DatagramPath

	clientKeys, gatewayKeys keyText

	socket      *net.UDPConn
	drain, stop context.CancelFunc
	stopped     chan struct{}

	// found has what the client emitted.
	found chan inspect.Fault
}

func newPair(t testing.TB, handle func(*Request)) *pair {
	return newPairWithin(t, budget.ForProcess(), budget.ForProcess(), handle)
}

func newPairWithin(t testing.TB, atClient, atGateway *budget.Budget, handle func(*Request)) *pair {
	p := &pair{t: t, found: make(chan inspect.Fault, 100)}
	p.gateway = Gateway{Keys: p.gatewayKeys.ring(oldKey), Budget: atGateway, Handle: handle}
	socket := lab.ListenUDP()
	p.path = lab.Start(t).NewDatagramPath(socket.LocalAddr())
	p.serve(socket)
	lookup := func(_ context.Context, host string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(host)} }
	p.client = NewClient(p.clientKeys.ring(oldKey), atClient, lookup, func(r inspect.Record) { p.found <- r.(inspect.Fault) })
	t.Cleanup(p.client.Close)
	return p
}

func (p *pair) serve(socket *net.UDPConn) {
	stopping, stop := context.WithCancel(context.Background())
	draining, drain := context.WithCancel(stopping)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = p.gateway.Serve(draining, stopping, socket) // It fails when a test takes the socket away.
	}()
	p.socket, p.drain, p.stop, p.stopped = socket, drain, stop, stopped
	p.t.Cleanup(func() { stop(); <-stopped })
}

// kill ends the gateway with no word to its clients.
func (p *pair) kill() {
	p.socket.Close()
	p.stop()
	<-p.stopped
}

func (p *pair) restart() {
	socket, err := net.ListenUDP("udp", p.socket.LocalAddr().(*net.UDPAddr))
	if err != nil {
		p.t.Fatal(err)
	}
	p.serve(socket)
}

func (p *pair) try(gateway netip.AddrPort) (net.Conn, error) {
	at := inspect.Target{Host: gateway.Addr().String(), Port: int(gateway.Port())}
	return p.client.Dial(p.t.Context(), at, Destination{Target: site, Authority: site.HostPort()})
}

func (p *pair) dial() *tunnel {
	p.t.Helper()
	conn, err := p.try(p.path.Addr)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { conn.Close() })
	return conn.(*tunnel)
}

// await fails the test unless what happens.
func (p *pair) await(what string, happened func() bool) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), idleTimeout)
	defer cancel()
	if !budget.Await(ctx, happened) {
		p.t.Fatal("waited in vain for", what)
	}
}

// awaitHeartbeats returns when an idle tunnel's connection has had one acknowledged, n periods from now.
func (p *pair) awaitHeartbeats(idle *tunnel, n int) {
	p.t.Helper()
	due := time.Now().Add(time.Duration(n) * heartbeatPeriod)
	p.await("a heartbeat", func() bool {
		acknowledged := traceOf(idle.conn).quiet.Load()
		return acknowledged != nil && acknowledged.After(due)
	})
}

// nextFinding waits for the client to emit one.
func (p *pair) nextFinding() inspect.Fault {
	p.t.Helper()
	select {
	case f := <-p.found:
		return f
	case <-time.After(2 * idleTimeout):
		p.t.Fatal("no finding came")
		return inspect.Fault{}
	}
}

// findings closes the client, and returns what it has emitted.
func (p *pair) findings() (all []inspect.Fault) {
	p.client.Close()
	for len(p.found) > 0 {
		all = append(all, <-p.found)
	}
	return all
}

func causeOf(err error) inspect.Cause {
	if failure, ok := errors.AsType[*parent.Error](err); ok {
		return failure.Cause
	}
	return inspect.Classify(err).Cause
}

func echo(r *Request) {
	conn := r.Accept()
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

// roundTrip checks that conn gives data back.
func roundTrip(t testing.TB, conn net.Conn, data []byte) {
	t.Helper()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() { _, _ = conn.Write(data) })
	got := make([]byte, len(data))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != string(data) {
		t.Errorf("%d bytes did not come back: %v", len(data), err)
	}
}
