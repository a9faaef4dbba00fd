package tlsconn

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// counted counts writes. Being no bare socket, it also takes the portable path.
type counted struct {
	net.Conn
	writes atomic.Int32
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

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("never " + what)
		}
	}
}

func TestBytesSurviveAnySizesOfReadAndWrite(t *testing.T) {
	near, far, _ := pair(t)
	data := lab.Bytes(1, 12<<20)
	size := func(r *rand.Rand) int { return 1 + r.IntN(1<<r.IntN(21)) }
	go func() {
		for rest, r := data, rand.New(rand.NewPCG(1, 1)); len(rest) > 0; {
			n, _ := far.Write(rest[:min(len(rest), size(r))])
			rest = rest[max(n, 1):]
		}
		far.Close()
	}()
	var got []byte
	var err error
	for buffer, r := make([]byte, 1<<20), rand.New(rand.NewPCG(2, 2)); err == nil; {
		var n int
		n, err = near.Read(buffer[:size(r)])
		got = append(got, buffer[:n]...)
	}
	if !bytes.Equal(got, data) || near.Unterminated() {
		t.Errorf("%d of %d bytes, unterminated %v: %v", len(got), len(data), near.Unterminated(), err)
	}
}

func TestLargeWriteIsOneSystemCall(t *testing.T) {
	near, far, below := pair(t)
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
			eventually(t, "disturbed", func() bool { return !near.Idle() })
		})
	}
}

func TestOnlyHalfARecordIsStuck(t *testing.T) {
	near, _, below := pair(t)
	ended := make(chan error)
	go func() {
		_, err := near.Read(make([]byte, 1))
		ended <- err
	}()
	if time.Sleep(10 * time.Millisecond); near.Stuck(0) {
		t.Error("silence between records is stuck")
	}
	_, _ = below.Write([]byte{23, 3, 3, 0, 40, 1})
	eventually(t, "stuck", func() bool { return near.Stuck(time.Millisecond) })
	if below.Close(); <-ended == nil || !near.Unterminated() {
		t.Error("the cut passed for an orderly end")
	}
}
