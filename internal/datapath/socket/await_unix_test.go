//go:build unix

package socket

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestWhenReadableTakesNothingFromTheNextRead(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(near, far net.Conn)
		want   error
	}{
		"a byte":       {func(_, far net.Conn) { _, _ = far.Write([]byte("x")) }, nil},
		"a half-close": {func(_, far net.Conn) { _ = CloseWrite(far) }, io.EOF},
		"a close here": {func(near, _ net.Conn) { near.Close() }, net.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			near, far := pair(t)
			ready := make(chan struct{})
			if !WhenReadable(Lean(near), func() { close(ready) }) {
				t.Fatal("it cannot wait for a socket")
			}
			select {
			case <-ready:
				t.Fatal("ready with nothing to read")
			case <-time.After(20 * time.Millisecond):
			}
			c.happen(near, far)
			<-ready
			// What happened before a wait ends it too.
			if again := make(chan struct{}); WhenReadable(near, func() { close(again) }) {
				<-again
			}
			if _, err := near.Read(make([]byte, 1)); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestWhenReadableNeedsASocket(t *testing.T) {
	near, _ := net.Pipe()
	if WhenReadable(near, func() { t.Error("ready was called") }) {
		t.Error("it claims to wait for a pipe")
	}
}
