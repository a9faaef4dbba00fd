package relay

import (
	"net"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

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
