package relay

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

const (
	// eventBatch is how many ready sockets one turn of the loop serves.
	eventBatch = 128
	// restTime is the shortest that Go's poller sleeps, and the most that a rest delays a byte.
	restTime = time.Millisecond
	// busyTurns is how many turns in a row make the loop check that it can be preempted.
	busyTurns = 32
)

// A loop serves every tunnel from one goroutine, with level-triggered epoll. An
// idle tunnel then costs two descriptors and no stack, and a message costs one
// read and one write: no scheduling, and no read that comes back empty.
type loop struct {
	// poll wraps epoll, so that the goroutine waits in Go's own poller and holds no thread.
	poll    *os.File
	epoll   int
	stopped chan struct{}

	mu      sync.Mutex
	sockets map[int32]*end
	now     time.Time // of this turn
	events  [eventBatch]unix.EpollEvent
	buffer  []byte
	pipe    pipe
	resting []*tunnel
	busy    int // turns since the loop last waited
}

// newLoop returns nil if the kernel will not have one.
func newLoop() *loop {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(epoll, true) // If this fails, so does SetReadDeadline.
	l := &loop{
		poll: os.NewFile(uintptr(epoll), "epoll"), epoll: epoll, stopped: make(chan struct{}),
		sockets: map[int32]*end{}, buffer: make([]byte, readSize),
	}
	raw, err := l.poll.SyscallConn()
	if err != nil || l.poll.SetReadDeadline(time.Time{}) != nil {
		l.poll.Close()
		return nil
	}
	go l.run(raw)
	return l
}

func (l *loop) run(poll syscall.RawConn) {
	defer close(l.stopped)
	for turn := l.turn; ; {
		if err := poll.Read(turn); errors.Is(err, os.ErrDeadlineExceeded) {
			l.tick()
		} else if err != nil {
			return
		}
	}
}

// rest lets a download's bytes gather in the kernel. Moving a large batch costs little more than moving a small one.
func (l *loop) rest(t *tunnel) {
	if len(l.resting) == 0 {
		_ = l.poll.SetReadDeadline(l.now.Add(restTime)) // newLoop has tried that.
	}
	t.resting, l.resting = true, append(l.resting, t)
}

func (l *loop) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.poll.SetReadDeadline(time.Time{})
	for _, t := range l.resting {
		t.resting = false
		if !t.over {
			l.settle(t)
		}
	}
	l.resting = slices.Delete(l.resting, 0, len(l.resting))
}

// turn serves the sockets that are ready, and reports whether there were any.
func (l *loop) turn(uintptr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	ready := l.events[:readyEvents(l.epoll, l.events[:])]
	if len(ready) == 0 {
		l.busy = 0
		return false
	}
	l.busy++
	if l.busy%busyTurns == 0 {
		// Raw calls leave the runtime's monitor asleep, and only that can preempt a
		// loop which never waits. An ordinary call wakes it.
		_, _ = unix.FcntlInt(uintptr(l.epoll), unix.F_GETFD, 0)
	}
	l.now = time.Now()
	for _, event := range ready {
		if s := l.sockets[event.Fd]; s != nil { // An earlier event may have ended its tunnel.
			l.serve(s, event.Events)
		}
	}
	return true
}

func (l *loop) serve(s *end, events uint32) {
	t := s.tunnel
	defer func() {
		if cause := recover(); cause != nil {
			t.status.Panic = fmt.Sprint(cause)
			l.abort(t)
		}
	}()
	failed := events&(unix.EPOLLERR|unix.EPOLLHUP) != 0
	if failed || events&unix.EPOLLOUT != 0 {
		l.flush(s)
	}
	switch {
	case s.mayRead() && (failed || events&unix.EPOLLIN != 0):
		l.read(s)
	case failed && t.status.drained[s.side]:
		l.lose(s)
	case failed:
		l.watch(s, unwatched) // It would wake the loop until the other side has caught up.
		return
	}
	l.settle(t)
}

// settle ends t if it is over, and otherwise watches for what each socket now needs.
func (l *loop) settle(t *tunnel) {
	for i := range t.sockets {
		if s := &t.sockets[i]; t.status.Broken[s.side] && t.status.drained[s.side] {
			l.passReset(s)
			return
		}
	}
	if t.status.drained[Client] && t.status.drained[Server] {
		l.finish(t)
		return
	}
	for i := range t.sockets {
		s := &t.sockets[i]
		if t.status.drained[s.side.other()] && !s.shut {
			s.shut = true
			closeWrite(s.fd)
		}
		if !l.watch(s, s.interest()) {
			l.abort(t)
			return
		}
	}
}

// passReset resets the peer of a socket that is gone, once the kernel has sent all that it was given.
func (l *loop) passReset(gone *end) {
	t, s := gone.tunnel, gone.peer()
	if !t.status.Broken[s.side] && socket.Queued(s.fd, unix.SIOCOUTQNSD) {
		// With this mark, a socket is writable only when nothing is left to send.
		marked := unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 1) == nil
		if marked && l.watch(gone, unwatched) && l.watch(s, unix.EPOLLOUT|s.interest()) {
			return
		}
	}
	resetOnClose(s.fd)
	l.finish(t)
}

// watch sets the events that s wakes the loop for, and reports whether it could.
func (l *loop) watch(s *end, events uint32) bool {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case events == s.watched:
		return true
	case events == unwatched:
		operation = unix.EPOLL_CTL_DEL
	case s.watched == unwatched:
		operation = unix.EPOLL_CTL_ADD
	}
	s.watched = events
	return control(l.epoll, operation, s.fd, events) == nil
}

func (l *loop) abort(t *tunnel) {
	t.status.Aborted = true
	resetOnClose(t.sockets[Client].fd)
	if !t.status.clientFinished() {
		resetOnClose(t.sockets[Server].fd)
	}
	l.finish(t)
}

func (l *loop) finish(t *tunnel) {
	if t.over {
		return
	}
	t.over = true
	for i := range t.sockets {
		s := &t.sockets[i]
		// Closing is not enough while a child process that is being started holds a copy.
		l.watch(s, unwatched)
		delete(l.sockets, int32(s.fd))
		closeSocket(s.fd)
	}
	t.tap.Ended(t.status.Ending)
}

// adopt takes over two bare TCP connections. If it cannot, it leaves them as they were.
func (l *loop) adopt(client, server net.Conn, tap Tap) bool {
	if l == nil {
		return false
	}
	clientFD, ok := duplicate(client)
	if !ok {
		return false
	}
	serverFD, ok := duplicate(server)
	if !ok {
		closeSocket(clientFD)
		return false
	}
	// The originals are in Go's poller, and would wake it for every byte.
	client.Close()
	server.Close()

	t := &tunnel{tap: tap, status: status{lastServer: time.Now()}}
	l.mu.Lock()
	defer l.mu.Unlock()
	for side, fd := range [...]int{Client: clientFD, Server: serverFD} {
		t.sockets[side] = end{tunnel: t, side: Side(side), fd: fd, watched: unwatched}
		l.sockets[int32(fd)] = &t.sockets[side]
	}
	l.settle(t)
	return true
}

func (l *loop) undelivered() (n int) {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sockets {
		if s.side == Server && !s.tunnel.status.Broken[Server] &&
			(len(s.backlog) > 0 || socket.Queued(s.fd, unix.SIOCOUTQ) || socket.Queued(s.peer().fd, unix.SIOCINQ)) {
			n++
		}
	}
	return n
}

func (l *loop) abortIf(chosen func(Tap) bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sockets {
		if chosen(s.tunnel.tap) {
			l.abort(s.tunnel)
		}
	}
}

func (l *loop) release() (pairs []Pair) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sockets {
		t := s.tunnel
		if t.status.Broken != [2]bool{} || t.status.drained[Client] && len(t.sockets[Server].backlog) == 0 {
			continue
		}
		var pair Pair
		for side := range t.sockets {
			s := &t.sockets[side]
			l.watch(s, unwatched)
			delete(l.sockets, int32(s.fd))
			pair.Sockets[side], pair.Backlogs[side] = os.NewFile(uintptr(s.fd), "tunnel"), s.backlog
		}
		pairs, t.over, t.status.Aborted = append(pairs, pair), true, true
		t.tap.Ended(t.status.Ending)
	}
	return pairs
}

func (l *loop) close() {
	if l == nil {
		return
	}
	l.mu.Lock()
	l.pipe.close()
	l.mu.Unlock()
	l.poll.Close()
	<-l.stopped
}
