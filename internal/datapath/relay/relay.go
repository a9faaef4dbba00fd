// Package relay carries bytes both ways between two connections, and passes
// half-closes and resets on. On Linux one event loop serves every pair of
// sockets. Elsewhere, and for connections that are not bare sockets, each
// direction has a goroutine.
package relay

import (
	"net"
	"os"
	"sync"
	"time"
)

// A Side is one end of a tunnel.
type Side int

// The sides.
const (
	Client Side = iota
	Server
)

func (s Side) other() Side { return 1 - s }

// A Tap looks on. Its methods are called one at a time, and must not block.
type Tap interface {
	// Saw is shown bytes on their way from a side, and must not keep them.
	Saw(from Side, data []byte)
	// Missed counts bytes from the server that stayed in the kernel.
	Missed(n int)
	// ClientDone says that the client will send no more. The server may keep the tunnel open long after.
	ClientDone(soFar Ending)
	// Ended is called last, once, when both connections are closed.
	Ended(Ending)
}

// An Ending says how a tunnel ended.
type Ending struct {
	// Bytes counts what each side sent.
	Bytes [2]int64
	// First is the side that closed or reset first.
	First Side
	// Broken marks each side that reset, or left with bytes still on their way to it.
	Broken [2]bool
	// Discarded counts the bytes for each side that were still in the relay when it was gone.
	Discarded [2]int
	// Quiet is how long the server had been silent when First ended.
	Quiet time.Duration
	// Aborted says that the relay itself ended the tunnel.
	Aborted bool
	// Panic is what the tap panicked with, if it did.
	Panic string
}

// A status keeps a tunnel's Ending up to date.
type status struct {
	Ending
	ended      bool
	drained    [2]bool // nothing more will be read from that side
	lastServer time.Time
}

func (s *status) carried(from Side, n int, now time.Time) {
	s.Bytes[from] += int64(n)
	if from == Server {
		s.lastServer = now
	}
}

func (s *status) closed(side Side, broken bool, now time.Time) {
	if !s.ended {
		s.ended, s.First, s.Quiet = true, side, now.Sub(s.lastServer)
	}
	s.Broken[side] = s.Broken[side] || broken
}

// clientFinished reports whether the client has finished in good order. An abort then leaves the
// server's connection to end the same way, so that what the kernel still holds for it arrives.
func (s *status) clientFinished() bool { return s.drained[Client] && !s.Broken[Client] }

// A Relay runs tunnels.
type Relay struct {
	loop    *loop    // nil where there is none
	copiers sync.Map // from each *copier that is running to a channel that closes at its end
}

// New returns a relay, which the caller must close.
func New() *Relay { return &Relay{loop: newLoop()} }

// Start takes over both connections and returns at once.
func (r *Relay) Start(client, server net.Conn, tap Tap) {
	if r.loop.adopt(client, server, tap) {
		return
	}
	c, ended := newCopier(client, server, tap), make(chan struct{})
	r.copiers.Store(c, ended)
	c.start(func() {
		r.copiers.Delete(c)
		close(ended)
	})
}

// Undelivered counts the tunnels in which bytes from the client have yet to reach the server.
func (r *Relay) Undelivered() int {
	n := r.loop.undelivered()
	for c := range r.copiers.Range {
		if c.(*copier).undelivered() {
			n++
		}
	}
	return n
}

// Abort resets the tunnels for whose taps chosen holds, and returns when those have been told.
// It calls chosen as it does a tap's methods.
func (r *Relay) Abort(chosen func(Tap) bool) {
	r.loop.abortIf(chosen)
	var ending []chan struct{}
	for c, ended := range r.copiers.Range {
		if c.(*copier).abortIf(chosen) {
			ending = append(ending, ended.(chan struct{}))
		}
	}
	for _, ended := range ending {
		<-ended
	}
}

// A Pair is a tunnel that has left its relay, so that another process can carry it on.
type Pair struct {
	Sockets [2]*os.File
	// Backlogs hold the bytes that each side has yet to be sent.
	Backlogs [2][]byte
}

// Release gives up the tunnels that the loop has and whose clients are still there. Their taps are told of an abort.
func (r *Relay) Release() []Pair { return r.loop.release() }

// Unwatched is the tap of a tunnel that nobody looks at. It is called at the end.
type Unwatched func()

// Saw implements [Tap].
func (Unwatched) Saw(Side, []byte) {}

// Missed implements [Tap].
func (Unwatched) Missed(int) {}

// ClientDone implements [Tap].
func (Unwatched) ClientDone(Ending) {}

// Ended implements [Tap].
func (done Unwatched) Ended(Ending) { done() }

// Close aborts every tunnel. Start must not be called afterwards.
func (r *Relay) Close() {
	r.Abort(func(Tap) bool { return true })
	r.loop.close()
}
