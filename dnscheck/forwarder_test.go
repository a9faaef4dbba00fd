package dnscheck

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	site = "files.test"
	blob = "acct.blob.core.windows.net"
)

// A forwarder is a DNS server on loopback that misbehaves as told, down to the bytes on the wire.
type forwarder struct {
	addr   string
	behave func(*query)

	mu    sync.Mutex
	asked []string // "name TYPE"
}

// A query is one question that a forwarder got. It has no reply unless one is sent.
type query struct {
	*dns.Msg
	name string
	a    bool // A, as opposed to AAAA
	tcp  bool
	nth  int // counts the queries with this name and type, from 1
	w    dns.ResponseWriter
}

func forward(t *testing.T, behave func(*query)) *forwarder {
	t.Helper()
	stream, packets := listenTwice(t)
	f := &forwarder{addr: stream.Addr().String(), behave: behave}
	for _, server := range []*dns.Server{{Listener: stream}, {PacketConn: packets}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = f, func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return f
}

func listenTwice(t *testing.T) (net.Listener, net.PacketConn) {
	for range 20 {
		stream := must(net.Listen("tcp", "127.0.0.1:0"))
		if packets, err := net.ListenPacket("udp", stream.Addr().String()); err == nil {
			return stream, packets
		}
		stream.Close()
	}
	t.Fatal("no port is free for both TCP and UDP")
	return nil, nil
}

func (f *forwarder) ServeDNS(w dns.ResponseWriter, m *dns.Msg) {
	q := &query{Msg: m, w: w, name: display(m.Question[0].Name), a: m.Question[0].Qtype == dns.TypeA, tcp: w.LocalAddr().Network() == "tcp"}
	key := q.name + " " + dns.Type(m.Question[0].Qtype).String()
	f.mu.Lock()
	f.asked = append(f.asked, key)
	q.nth = len(slices.DeleteFunc(slices.Clone(f.asked), func(s string) bool { return s != key }))
	f.mu.Unlock()
	f.behave(q)
}

// names returns the name of every A query so far.
func (f *forwarder) names() (names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range f.asked {
		if name, ok := strings.CutSuffix(key, " A"); ok {
			names = append(names, name)
		}
	}
	return names
}

// reply holds those of the records that fit the question's type. "@" is the name asked for, and the TTL defaults to 30.
func (q *query) reply(records ...string) *dns.Msg {
	m := new(dns.Msg).SetReply(q.Msg)
	zone := dns.NewZoneParser(strings.NewReader("$TTL 30\n"+strings.Join(records, "\n")), q.Question[0].Name, "")
	for rr, ok := zone.Next(); ok; rr, ok = zone.Next() {
		switch rrtype := rr.Header().Rrtype; {
		case rrtype == dns.TypeSOA:
			m.Ns = append(m.Ns, rr)
		case rrtype == q.Question[0].Qtype || rrtype != dns.TypeA && rrtype != dns.TypeAAAA:
			m.Answer = append(m.Answer, rr)
		}
	}
	return must(m, zone.Err())
}

func (q *query) sendBytes(packet []byte)  { _, _ = q.w.Write(packet) }
func (q *query) send(m *dns.Msg)          { q.sendBytes(must(m.Pack())) }
func (q *query) answer(records ...string) { q.send(q.reply(records...)) }

func (q *query) fail(rcode int, records ...string) {
	m := q.reply(records...)
	m.Rcode = rcode
	q.send(m)
}

func always(records ...string) func(*query) { return func(q *query) { q.answer(records...) } }

// A testResolver has a clock that stands still, and files of its own.
type testResolver struct {
	*Resolver
	elapsed atomic.Int64
}

func (r *testResolver) wait(d time.Duration) { r.elapsed.Add(int64(d)) }

// newResolver returns a resolver whose timers are so long that a busy machine does not trip them.
func newResolver(t *testing.T, config Config) *testResolver {
	for _, path := range []*string{&config.HostsFile, &config.ResolvConf} {
		if *path == "" {
			*path = filepath.Join(t.TempDir(), "missing")
		}
	}
	r, start := &testResolver{Resolver: NewResolver(config)}, time.Now()
	r.now = func() time.Time { return start.Add(time.Duration(r.elapsed.Load())) }
	r.system = nil // this machine's resolver is never asked
	const long = 30 * time.Second
	r.pace = pace{lookup: long, trace: long, resend: long, pause: time.Millisecond, grace: long, patience: long}
	return r
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// brief is an answer on one line: "[hops] [addresses] failure detail [strays]", less what is empty.
func brief(a Answer) string {
	text := fmt.Sprint(a.Chain, " ", a.Addresses, " ", a.Failure, " ", a.Detail, " ", a.Strays)
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "[]", "")), " ")
}

func want(t *testing.T, a Answer, text string) {
	t.Helper()
	if got := brief(a); got != text {
		t.Errorf("got  %s\nwant %s", got, text)
	}
	if (a.Failure == inspect.Cause("")) == (len(a.Addresses) == 0) {
		t.Errorf("want either addresses or a failure: %+v", a)
	}
}

// closedPort returns a UDP address that refuses packets. A socket that is connected elsewhere holds it, so that no other test's server gets it.
func closedPort(t *testing.T) string {
	holder := must(net.Dial("udp", "127.0.0.1:1"))
	t.Cleanup(func() { holder.Close() })
	return holder.LocalAddr().String()
}
