package tlswire

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// counted counts writes. Being no bare socket, it also takes the portable path.
type counted struct {
	net.Conn
	reads, writes atomic.Int32
}

func (c *counted) Read(p []byte) (int, error) {
	c.reads.Add(1)
	return c.Conn.Read(p)
}

func (c *counted) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// pair returns both ends of a TLS connection. Only the far one's socket is counted.
func pair(t *testing.T) (near, far *Conn, below *counted) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); accepted.Close() })

	root, below := lab.NewAuthority("Root"), &counted{Conn: accepted}
	client := tls.Client(NewSocket(socket.Lean(dialled), nil), &tls.Config{ServerName: "a.test", RootCAs: root.Pool()})
	server := tls.Server(NewSocket(below, nil), &tls.Config{Certificates: []tls.Certificate{root.Issue("a.test")}})
	served := make(chan error)
	go func() { served <- server.Handshake() }()
	if err, serverErr := client.Handshake(), <-served; err != nil || serverErr != nil {
		t.Fatal(err, serverErr)
	}
	return Over(client), Over(server), below
}

// Batches and raw system calls on one end, and neither on the other, or no room for batches on either: all deliver the same.
func TestBytesSurviveAnySizesOfReadAndWrite(t *testing.T) {
	data := lab.Bytes(1, 6<<20)
	for name, memory := range map[string]int64{"in batches": 64 << 20, "record by record": 0} {
		t.Run(name, func(t *testing.T) {
			b := budget.New(memory)
			near, far, _ := pair(t)
			releases := []func(){near.Batch(b), far.Batch(b)}
			for _, ends := range [][2]*Conn{{far, near}, {near, far}} {
				if got := carry(ends[0], ends[1], data); !bytes.Equal(got, data) || ends[1].Unterminated() {
					t.Errorf("%d of %d bytes, unterminated %v", len(got), len(data), ends[1].Unterminated())
				}
			}
			for _, release := range releases {
				release()
			}
			if b.Used() != 0 {
				t.Errorf("%d bytes of the budget were not given back", b.Used())
			}
		})
	}
}

func carry(from, to *Conn, data []byte) (got []byte) {
	size := func(r *rand.Rand) int { return 1 + r.IntN(1<<r.IntN(21)) }
	go func() {
		for rest, r := data, rand.New(rand.NewPCG(1, 1)); len(rest) > 0; {
			n, _ := from.Write(rest[:min(len(rest), size(r))])
			rest = rest[max(n, 1):]
		}
		_ = from.CloseWrite()
	}()
	var err error
	for buffer, r := make([]byte, 1<<20), rand.New(rand.NewPCG(2, 2)); err == nil; {
		var n int
		n, err = to.Read(buffer[:size(r)])
		got = append(got, buffer[:n]...)
	}
	return got
}

func TestLargeWriteIsOneSystemCall(t *testing.T) {
	near, far, below := pair(t)
	far.Batch(budget.New(64 << 20))
	go func() { _, _ = io.Copy(io.Discard, near) }()
	before := below.writes.Load()
	if _, err := far.Write(make([]byte, BatchSize/2)); err != nil || below.writes.Load() != before+1 {
		t.Errorf("%d writes: %v", below.writes.Load()-before, err)
	}
}

func TestIdleSeesUnaskedBytesAndAHangUp(t *testing.T) {
	for name, disturb := range map[string]func(*Conn){
		"bytes":   func(c *Conn) { _, _ = c.Write([]byte("HTTP/1.1 408")) },
		"hang-up": func(c *Conn) { c.NetConn().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			near, far, _ := pair(t)
			if !near.Idle() || !far.Idle() {
				t.Fatal("a quiet connection is not idle")
			}
			disturb(far)
			lab.Eventually(t, false, near.Idle)
		})
	}
}

func TestOnlyHalfARecordIsStuck(t *testing.T) {
	near, _, below := pair(t)
	own := &counted{Conn: near.socket.Conn}
	near.socket.Conn = own
	ended := make(chan error)
	go func() {
		_, err := near.Read(make([]byte, 1))
		ended <- err
	}()
	lab.Eventually(t, true, func() bool { return own.reads.Load() > 0 })
	if near.Stuck(0) {
		t.Error("silence between records is stuck")
	}
	_, _ = below.Write([]byte{23, 3, 3, 0, 40, 1})
	lab.Eventually(t, true, func() bool { return near.Stuck(time.Millisecond) })
	below.Close()
	if <-ended == nil || !near.Unterminated() {
		t.Error("the cut passed for an orderly end")
	}
}
