package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

// story takes a connection through its whole life, and tells what it met.
func story(t *testing.T, wrap func(net.Conn) net.Conn) (told []string) {
	tell := func(n int64, err error) {
		cause := inspect.Cause("")
		if err != nil {
			cause = inspect.Classify(err).Cause
		}
		told = append(told, fmt.Sprint(n, " ", cause, " ", errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, net.ErrClosed)))
	}
	near, far := pair(t)
	near = wrap(near)
	told = append(told, fmt.Sprint("idle ", Idle(near)))
	near.SetReadDeadline(time.Now().Add(time.Millisecond))
	tell(io.CopyN(io.Discard, near, 1))
	near.SetReadDeadline(time.Time{})

	const size = 16 << 20 // No socket buffer holds that.
	go func() { _, _ = io.CopyN(far, far, size) }()
	go func() { _, _ = near.Write(make([]byte, size)) }()
	tell(io.CopyN(io.Discard, near, size))
	Reset(far)
	tell(io.CopyN(io.Discard, near, 1))
	near.Close()
	tell(io.CopyN(io.Discard, near, 1))
	return told
}

func TestLeanSocketBehavesAsPackageNetsDoes(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	want := story(t, func(conn net.Conn) net.Conn { return conn })
	if got := story(t, Lean); !slices.Equal(got, want) || want[0] != "idle true" {
		t.Errorf("%q, want %q", got, want)
	}
}
