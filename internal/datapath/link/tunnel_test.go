package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestHalfClose(t *testing.T) {
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(bytes.ToUpper(all))
	})
	conn := p.dial()
	_, _ = conn.Write(hello)
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != "HELLO" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestResetsComeThrough(t *testing.T) {
	fromClient := make(chan error, 1)
	p := newPair(t, func(r *Request) {
		conn := r.Accept().(*tunnel)
		defer conn.Reset()
		_, err := conn.Read(make([]byte, 1))
		fromClient <- err
		_, _ = conn.Write(hello)
	})
	conn := p.dial()
	_, _ = conn.Write([]byte{1})
	<-fromClient
	if got, err := io.ReadAll(conn); string(got) != "hello" || causeOf(err) != inspect.CauseReset {
		t.Errorf("before the gateway's reset: %q, %v", got, err)
	}

	conn = p.dial()
	conn.Reset()
	if err := <-fromClient; causeOf(err) != inspect.CauseReset {
		t.Errorf("the client's reset arrived as %v", err)
	}
	if _, err := conn.Read(nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after the reset: %v", err)
	}
}

// A deadline that strikes anywhere in a stream loses no byte of it.
func TestDeadlinesLoseNothing(t *testing.T) {
	data := lab.Bytes(2, 300_000)
	p := newPair(t, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		for piece := bytes.NewBuffer(data); piece.Len() > 0; {
			_, _ = conn.Write(piece.Next(100))
		}
	})
	conn := p.dial()
	var got bytes.Buffer
	for err := os.ErrDeadlineExceeded; errors.Is(err, os.ErrDeadlineExceeded); {
		_ = conn.SetReadDeadline(time.Now().Add(100 * time.Microsecond))
		_, err = got.ReadFrom(conn)
	}
	if !bytes.Equal(got.Bytes(), data) {
		t.Errorf("%d bytes of %d", got.Len(), len(data))
	}
}

func TestStalledTunnelsHoldUpNoOther(t *testing.T) {
	p := newPair(t, echo)
	for range 20 {
		stalled := p.dial()
		go func() { _, _ = stalled.Write(make([]byte, 1<<20)) }()
	}
	roundTrip(t, p.dial(), lab.Bytes(3, 2<<20))
}

func BenchmarkDownload(b *testing.B) {
	chunk := make([]byte, 64<<10)
	p := newPair(b, func(r *Request) {
		conn := r.Accept()
		defer conn.Close()
		for err := error(nil); err == nil; {
			_, err = conn.Write(chunk)
		}
	})
	conn, err := p.try(p.socket.LocalAddr().(*net.UDPAddr).AddrPort())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	buffer := make([]byte, 1<<20)
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		if _, err := io.ReadFull(conn, buffer); err != nil {
			b.Fatal(err)
		}
	}
}
