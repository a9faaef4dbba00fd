package relay

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a tunnel, seen from its two far ends.
type rig struct {
	relay          *Relay
	client, server *net.TCPConn
	near           [2]*gauged
	seen           [2]int64
	onSaw          func()
	ended          chan Ending
}

func (r *rig) Saw(from Side, data []byte) {
	if r.seen[from] += int64(len(data)); r.onSaw != nil {
		r.onSaw()
	}
}
func (r *rig) Missed(n int)     { r.seen[Server] += int64(n) }
func (*rig) ClientDone(Ending)  {}
func (r *rig) Ended(end Ending) { r.ended <- end }

// A gauged socket shows whether the copier that reads it has let go of its buffer, which it does as it clears the read deadline.
type gauged struct {
	*net.TCPConn
	busy atomic.Bool
}

func (g *gauged) Read(p []byte) (int, error) {
	n, err := g.TCPConn.Read(p)
	if n > 0 {
		g.busy.Store(true)
	}
	return n, err
}

func (g *gauged) SetReadDeadline(deadline time.Time) error {
	defer g.busy.Store(!deadline.IsZero())
	return g.TCPConn.SetReadDeadline(deadline)
}

// awaitIdle waits until neither direction holds a buffer.
func (r *rig) awaitIdle(t *testing.T) {
	t.Helper()
	lab.Eventually(t, false, func() bool { return r.near[Client].busy.Load() || r.near[Server].busy.Load() })
}

// wrapped is no bare socket, so it takes the portable path.
type wrapped struct{ *gauged }

func (w wrapped) NetConn() net.Conn { return w.TCPConn }

func pair(t testing.TB) (far, near *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if far, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err == nil {
		near, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { far.Close() })
	_ = far.SetDeadline(time.Now().Add(time.Minute))
	return far, near
}

func newRig(t testing.TB, portable bool, onSaw func()) *rig {
	return rigOf(t, func(conn *gauged) net.Conn {
		if portable {
			return wrapped{conn}
		}
		return conn.TCPConn
	}, onSaw)
}

func rigOf(t testing.TB, wrap func(*gauged) net.Conn, onSaw func()) *rig {
	r := &rig{relay: New(), ended: make(chan Ending, 1), onSaw: onSaw}
	t.Cleanup(r.relay.Close)
	var client, server *net.TCPConn
	r.client, client = pair(t)
	r.server, server = pair(t)
	r.near = [2]*gauged{Client: {TCPConn: client}, Server: {TCPConn: server}}
	conns := [2]net.Conn{wrap(r.near[Client]), wrap(r.near[Server])}
	for side, conn := range conns {
		r.near[side].busy.Store(conn != r.near[side].TCPConn) // A copier starts with a buffer.
	}
	r.relay.Start(conns[Client], conns[Server], r)
	return r
}

func bothWays(t *testing.T, test func(t *testing.T, portable bool)) {
	t.Run("native", func(t *testing.T) { test(t, false) })
	t.Run("portable", func(t *testing.T) { test(t, true) })
}

func sendAll(conn *net.TCPConn, data []byte) {
	_, _ = conn.Write(data)
	_ = conn.CloseWrite()
}

func wantReset(t *testing.T, conn net.Conn) []byte {
	t.Helper()
	got, err := io.ReadAll(conn)
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("want a reset after %d bytes, got %v", len(got), err)
	}
	return got
}

func TestCarriesBothWaysPastASlowReader(t *testing.T) {
	down, up := lab.Bytes(1, 24<<20), lab.Bytes(2, 12<<20)
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		go sendAll(r.server, down)
		go sendAll(r.client, up)
		for conn, want := range map[net.Conn][]byte{r.client: down, r.server: up} {
			time.Sleep(50 * time.Millisecond) // The reader is slow, so that buffers fill.
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d of %d bytes: %v", len(got), len(want), err)
			}
		}
		if end, want := <-r.ended, [2]int64{int64(len(up)), int64(len(down))}; end.Bytes != want || r.seen != want || end.Broken != [2]bool{} {
			t.Errorf("%+v, and the tap saw %v", end, r.seen)
		}
	})
}

func TestTheEndOfABurstIsNotHeldBack(t *testing.T) {
	burst := lab.Bytes(1, 3<<20+17)
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		for _, data := range [][]byte{burst, []byte("x"), burst, burst} {
			go r.server.Write(data) //nolint:errcheck // The read tells.
			got := make([]byte, len(data))
			if _, err := io.ReadFull(r.client, got); err != nil || !bytes.Equal(got, data) {
				t.Fatal(err)
			}
		}
	})
}

func TestPassesAHalfCloseOn(t *testing.T) {
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		sendAll(r.client, []byte("question"))
		question, _ := io.ReadAll(r.server)
		sendAll(r.server, []byte("answer"))
		if answer, err := io.ReadAll(r.client); string(question) != "question" || string(answer) != "answer" || err != nil {
			t.Errorf("%q, %q, %v", question, answer, err)
		}
		if end := <-r.ended; end.First != Client || end.Aborted {
			t.Errorf("%+v", end)
		}
	})
}

func TestPassesAResetOn(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	bothWays(t, func(t *testing.T, portable bool) {
		for _, idle := range []bool{false, true} {
			r := newRig(t, portable, nil)
			if idle {
				r.awaitIdle(t)
			}
			socket.Reset(r.server)
			wantReset(t, r.client)
			if end := <-r.ended; end.First != Server || end.Broken != [2]bool{Server: true} {
				t.Errorf("idle %v: %+v", idle, end)
			}
		}
	})
}

// A resetByWrite is a socket whose reset a write takes, so that a read finds an orderly end before the write has returned.
type resetByWrite struct{ net.Conn }

func (r resetByWrite) Write([]byte) (int, error) {
	r.Close()
	time.Sleep(idleAfter / 5)
	return 0, syscall.ECONNRESET
}

func (r resetByWrite) Read(p []byte) (int, error) {
	_, _ = r.Conn.Read(p)
	return 0, io.EOF
}

// A halfCloser notes that it was told of an orderly end.
type halfCloser struct {
	net.Conn
	told atomic.Bool
}

func (h *halfCloser) CloseWrite() error {
	h.told.Store(true)
	return nil
}

func TestResetThatAWriteTookIsNoHalfClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far, near := net.Pipe()
		_, server := net.Pipe()
		client, r := &halfCloser{Conn: near}, &rig{ended: make(chan Ending, 1)}
		newCopier(client, resetByWrite{server}, r).start(func() {})
		_, _ = far.Write([]byte("upload"))
		if end := <-r.ended; client.told.Load() || !end.Broken[Server] {
			t.Errorf("half-closed: %v, %+v", client.told.Load(), end)
		}
	})
}

// opaque hides its socket, as a stream of the protected link has none.
type opaque struct{ net.Conn }

func (o opaque) CloseWrite() error { return socket.CloseWrite(o.Conn) }

func TestIdleTunnelWakesForEitherSide(t *testing.T) {
	for name, wrap := range map[string]func(*gauged) net.Conn{
		"a socket":  func(conn *gauged) net.Conn { return wrapped{conn} },
		"no socket": func(conn *gauged) net.Conn { return opaque{conn} },
	} {
		t.Run(name, func(t *testing.T) {
			r := rigOf(t, wrap, nil)
			for _, data := range [][]byte{[]byte("x"), lab.Bytes(1, 1<<20)} {
				for _, way := range [][2]net.Conn{{r.client, r.server}, {r.server, r.client}} {
					r.awaitIdle(t)
					go way[0].Write(data) //nolint:errcheck // The read tells.
					got := make([]byte, len(data))
					if _, err := io.ReadFull(way[1], got); err != nil || !bytes.Equal(got, data) {
						t.Fatal(err)
					}
				}
			}
			r.awaitIdle(t)
			sendAll(r.client, nil)
			_, _ = io.ReadAll(r.server)
			sendAll(r.server, nil)
			if end := <-r.ended; end.First != Client || end.Aborted || end.Broken != [2]bool{} {
				t.Errorf("%+v", end)
			}
		})
	}
}

func TestAbortEndsOnlyTheChosen(t *testing.T) {
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		r.awaitIdle(t)
		if r.relay.Abort(func(Tap) bool { return false }); len(r.ended) > 0 {
			t.Fatalf("it was not chosen: %+v", <-r.ended)
		}
		if r.relay.Abort(func(tap Tap) bool { return tap == r }); len(r.ended) == 0 || !(<-r.ended).Aborted {
			t.Error("its tap has not been told of an abort")
		}
	})
}

func TestClientThatLeavesMidwayEndsTheTunnel(t *testing.T) {
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		go sendAll(r.server, make([]byte, 64<<20))
		if _, err := io.CopyN(io.Discard, r.client, 1<<20); err != nil {
			t.Fatal(err)
		}
		r.client.Close()
		if end := <-r.ended; end.First != Client || !end.Broken[Client] {
			t.Errorf("%+v", end)
		}
	})
}

func TestBytesForAClientThatIsGoneAreCounted(t *testing.T) {
	bothWays(t, func(t *testing.T, portable bool) {
		var client atomic.Pointer[net.TCPConn]
		r := newRig(t, portable, func() { socket.Reset(client.Load()) }) // It goes while the relay holds bytes for it.
		client.Store(r.client)
		_ = r.client.CloseWrite()
		_, _ = io.Copy(io.Discard, r.server) // The relay has seen the half-close, so only a write can tell it more.
		go sendAll(r.server, make([]byte, 16<<20))
		if end := <-r.ended; !end.Broken[Client] || end.Discarded[Client] == 0 || end.Discarded[Server] != 0 {
			t.Errorf("%+v", end)
		}
	})
}

func TestCloseResetsBothSides(t *testing.T) {
	if lab.UnderWine() {
		t.Skip("Wine turns a reset into an orderly end")
	}
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, nil)
		r.relay.Close()
		wantReset(t, r.client)
		wantReset(t, r.server)
		if end := <-r.ended; !end.Aborted {
			t.Errorf("%+v", end)
		}
	})
}

func TestPanicEndsOneTunnel(t *testing.T) {
	bothWays(t, func(t *testing.T, portable bool) {
		r := newRig(t, portable, func() { panic("tap") })
		sendAll(r.client, []byte("x"))
		wantReset(t, r.server)
		if end := <-r.ended; end.Panic != "tap" {
			t.Errorf("%+v", end)
		}
	})
}

func BenchmarkRelay(b *testing.B) {
	for name, size := range map[string]int{"message": 1 << 10, "bulk": 16 << 20} {
		for path, portable := range map[string]bool{"native": false, "portable": true} {
			b.Run(name+"/"+path, func(b *testing.B) {
				r, data, got := newRig(b, portable, nil), make([]byte, size), make([]byte, size)
				b.SetBytes(int64(size))
				for b.Loop() {
					go r.server.Write(data) //nolint:errcheck // The read tells.
					if _, err := io.ReadFull(r.client, got); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
