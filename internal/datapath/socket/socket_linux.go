package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type lean struct {
	*net.TCPConn
	raw syscall.RawConn
}

// Lean returns conn with raw reads and writes, if it is a bare TCP connection.
func Lean(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &lean{tcp, raw}
		}
	}
	return conn
}

// Bare returns the TCP connection that conn is, or is the lean form of.
func Bare(conn net.Conn) (*net.TCPConn, bool) {
	if c, ok := conn.(*lean); ok {
		return c.TCPConn, true
	}
	tcp, ok := conn.(*net.TCPConn)
	return tcp, ok
}

// NetConn returns the bare connection.
func (c *lean) NetConn() net.Conn { return c.TCPConn }

func (c *lean) Read(p []byte) (int, error) { return c.read(p, true) }

func (c *lean) tryRead(p []byte) (int, error) { return c.read(p, false) }

func (c *lean) read(p []byte, wait bool) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	var read struct {
		n   int
		err error
	}
	err := c.raw.Read(func(fd uintptr) bool {
		read.n, read.err = Receive(int(fd), p)
		return !wait || !errors.Is(read.err, unix.EAGAIN)
	})
	switch {
	case err != nil:
		return 0, err
	case errors.Is(read.err, unix.EAGAIN):
		return 0, os.ErrDeadlineExceeded
	case read.err != nil:
		return 0, c.failure("read", read.err)
	case read.n == 0:
		return 0, io.EOF
	}
	return read.n, nil
}

func (c *lean) Write(p []byte) (int, error) {
	var write struct {
		n   int
		err error
	}
	err := c.raw.Write(func(fd uintptr) bool {
		for write.err = nil; write.n < len(p) && write.err == nil; {
			var n int
			n, write.err = Send(int(fd), p[write.n:])
			write.n += n
		}
		return !errors.Is(write.err, unix.EAGAIN)
	})
	if err == nil && write.err != nil {
		err = c.failure("write", write.err)
	}
	return write.n, err
}

func (c *lean) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, err)}
}

// Receive reads from a non-blocking socket into buffer, which is not empty.
func Receive(fd int, buffer []byte) (int, error) {
	return Result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0))
}

// Send writes data, which is not empty, to a non-blocking socket.
func Send(fd int, data []byte) (int, error) {
	return Result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0))
}

// Result turns what a raw system call returns into a count and an error.
func Result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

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
