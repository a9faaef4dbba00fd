package relay

import (
	"bytes"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// soFar returns the account of the loop's only tunnel, and whether that is over.
func (l *loop) soFar() (end Ending, over bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sockets {
		return s.tunnel.status.Ending, false
	}
	return end, true
}

// Only the event loop waits for the kernel to send.
func TestBytesBeforeAResetReachASlowReader(t *testing.T) {
	r, data := newRig(t, false, nil), lab.Bytes(1, 400<<10)
	if _, err := r.server.Write(data); err != nil {
		t.Fatal(err)
	}
	lab.Eventually(t, int64(len(data)), func() int64 {
		end, _ := r.relay.loop.soFar()
		return end.Bytes[Server]
	})
	socket.Reset(r.server)
	lab.Eventually(t, true, func() bool {
		end, over := r.relay.loop.soFar()
		return over || end.Broken[Server]
	})
	if got := wantReset(t, r.client); !bytes.Equal(got, data) {
		t.Errorf("%d of %d bytes", len(got), len(data))
	}
}
