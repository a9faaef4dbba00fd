package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// Unacknowledged reports whether the kernel holds bytes for conn's peer that the peer has not confirmed.
func Unacknowledged(conn net.Conn) (pending bool) {
	tcp, ok := Bottom(conn).(*net.TCPConn)
	if !ok {
		return false
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pending = Queued(int(fd), unix.SIOCOUTQ) }) // A closed socket holds none of ours.
	}
	return pending
}

// Queued reports whether the queue that an ioctl measures holds any bytes.
func Queued(fd int, queue uint) bool {
	n, err := unix.IoctlGetUint32(fd, queue)
	return err == nil && n > 0
}
