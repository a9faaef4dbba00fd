//go:build unix

package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// WhenReadable calls ready, in a new goroutine, once the socket below conn has something to read, has ended or is closed.
// Until then it holds no buffer. If it reports false, it cannot and will not.
func WhenReadable(conn net.Conn, ready func()) bool {
	tcp, ok := Bottom(conn).(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	return err == nil && whenReadable(raw, ready)
}

// whenReadable waits in Go's poller, which takes no more than the smallest stack.
func whenReadable(raw syscall.RawConn, ready func()) bool {
	go func() {
		_ = raw.Read(readable) // The next read meets the same error.
		ready()
	}()
	return true
}

// readable polls, since a peek would take the reset that the next read must get.
func readable(fd uintptr) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0 || err != nil
}
