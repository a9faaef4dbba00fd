package relay

import (
	"errors"
	"net"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

const (
	// readSize is the most that one read takes.
	readSize = 64 << 10
	// spliceSize is the most that one splice takes, and so the most that a slow reader leaves in memory.
	spliceSize = 512 << 10
	// A download is in bulk once bulkAfter bytes have come in reads of at least bulkRead.
	bulkRead  = 8 << 10
	bulkAfter = 256 << 10
	// After restAfter such bytes, a read that does not fill a splice is followed by a rest.
	restAfter = 2 << 20
	// unwatched stands for a socket that is not in epoll.
	unwatched = ^uint32(0)
)

type tunnel struct {
	sockets [2]end
	tap     Tap
	status  status
	streak  int  // bytes that the server has sent in large reads, in a row
	resting bool // the server is not read until the loop's next tick
	over    bool
}

// An end is one of a tunnel's sockets.
type end struct {
	tunnel  *tunnel
	side    Side
	fd      int
	watched uint32
	backlog []byte // bytes for this socket that it would not take yet
	shut    bool   // its peer's half-close has been passed on
}

func (s *end) peer() *end { return &s.tunnel.sockets[s.side.other()] }

// mayRead holds a fast sender back until its slow reader has caught up.
func (s *end) mayRead() bool {
	t := s.tunnel
	return !t.status.drained[s.side] && len(s.peer().backlog) == 0 && (s.side == Client || !t.resting)
}

func (s *end) interest() (events uint32) {
	if s.mayRead() {
		events |= unix.EPOLLIN
	}
	if len(s.backlog) > 0 {
		events |= unix.EPOLLOUT
	}
	return events
}

// read moves what has arrived on s to its peer.
func (l *loop) read(s *end) {
	t := s.tunnel
	var n int
	var err error
	if s.side == Server && t.streak >= bulkAfter && !t.status.Broken[Client] && l.pipe.open() {
		n, err = l.spliceFrom(s)
	} else {
		n, err = l.copyFrom(s)
	}

	switch {
	case n > 0:
		t.status.carried(s.side, n, l.now)
		if s.side == Server {
			t.streak = nextStreak(t.streak, n)
			if t.streak == restAfter && n < spliceSize {
				l.rest(t)
			}
		}
	case !errors.Is(err, unix.EAGAIN):
		t.status.drained[s.side] = true
		t.status.closed(s.side, false, l.now)
		if err != nil {
			l.lose(s)
		}
		if s.side == Client {
			t.tap.ClientDone(t.status.Ending)
		}
	}
}

func (l *loop) copyFrom(s *end) (int, error) {
	n, err := socket.Receive(s.fd, l.buffer)
	if n > 0 {
		s.tunnel.tap.Saw(s.side, l.buffer[:n])
		s.peer().backlog = slices.Clone(l.write(s.peer(), l.buffer[:n]))
	}
	return n, err
}

func (l *loop) spliceFrom(s *end) (int, error) {
	n, err := splice(s.fd, l.pipe.in, spliceSize)
	if n > 0 {
		l.emptyPipe(s.peer(), n)
		s.tunnel.tap.Missed(n)
	}
	return n, err
}

func nextStreak(streak, n int) int {
	if n < bulkRead {
		return 0
	}
	return min(streak+n, restAfter)
}

// write returns what s would not take yet. Bytes for a socket that is gone are dropped.
func (l *loop) write(s *end, data []byte) (rest []byte) {
	if s.tunnel.status.Broken[s.side] {
		return nil
	}
	n, err := socket.Send(s.fd, data)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		// A write takes the reset that a read would have got. The peer must get that, and no half-close.
		s.peer().shut = s.peer().shut || errors.Is(err, unix.ECONNRESET)
		s.backlog = data // to be counted
		l.lose(s)
		return nil
	}
	if n == len(data) {
		return nil
	}
	return data[n:]
}

func (l *loop) flush(s *end) {
	if len(s.backlog) > 0 {
		s.backlog = l.write(s, s.backlog)
	}
}

// lose notes that s is gone. What it sent before is still read and passed on.
func (l *loop) lose(s *end) {
	s.tunnel.status.Discarded[s.side] += len(s.backlog)
	s.backlog = nil
	s.tunnel.status.closed(s.side, true, l.now)
}

// emptyPipe moves the n bytes in the pipe to s. The pipe is shared, so what s will not take goes to its backlog.
func (l *loop) emptyPipe(s *end, n int) {
	sent, _ := splice(l.pipe.out, s.fd, n) // The backlog's write meets any error again.
	if sent == n {
		return
	}
	rest := make([]byte, n-sent)
	if got, _ := unix.Read(l.pipe.out, rest); got != len(rest) {
		l.pipe.close()
		panic("relay: the pipe lost bytes")
	}
	s.backlog = l.write(s, rest)
}

// A pipe lets a download pass from socket to socket inside the kernel.
type pipe struct {
	in, out int
	opened  bool
}

func (p *pipe) open() bool {
	var ends [2]int
	if !p.opened && unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		*p = pipe{out: ends[0], in: ends[1], opened: true}
		_, _ = unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, 2*spliceSize) // A smaller pipe is only slower.
	}
	return p.opened
}

func (p *pipe) close() {
	if p.opened {
		p.opened = false
		unix.Close(p.in)
		unix.Close(p.out)
	}
}

// None of these calls can block, so they are raw: telling Go's scheduler about
// each would cost more than some of the calls do.

func splice(from, to, size int) (int, error) {
	return socket.Result(unix.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(size), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK))
}

// readyEvents does not wait, so no signal can interrupt it.
func readyEvents(epoll int, events []unix.EpollEvent) int {
	n, _ := socket.Result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
	return n
}

func control(epoll, operation, fd int, events uint32) error {
	return unix.EpollCtl(epoll, operation, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// closeWrite ignores a socket that is gone, which says so at its next event.
func closeWrite(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(fd), unix.SHUT_WR, 0) }

func closeSocket(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

func resetOnClose(fd int) {
	linger := unix.Linger{Onoff: 1} // Setting it cannot fail on an open socket.
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_LINGER, uintptr(unsafe.Pointer(&linger)), unsafe.Sizeof(linger), 0)
}

// duplicate returns a descriptor of our own for a bare TCP connection.
func duplicate(conn net.Conn) (fd int, ok bool) {
	tcp, ok := socket.Bare(conn)
	if !ok {
		return 0, false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, false
	}
	closed := raw.Control(func(original uintptr) {
		fd, err = socket.Result(unix.RawSyscall(unix.SYS_FCNTL, original, unix.F_DUPFD_CLOEXEC, 0))
	})
	return fd, closed == nil && err == nil
}
