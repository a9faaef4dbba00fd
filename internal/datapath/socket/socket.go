// Package socket has the ways to end a connection, and makes TCP cheaper on Linux.
// Each system call through package net wakes the runtime's monitor thread, in case the call blocks. Calls on a
// non-blocking socket never do, and a proxy that mostly waits pays for each wake-up.
package socket

import (
	"errors"
	"net"
	"os"
	"time"
)

// glance is how long TryRead waits where it cannot ask the kernel directly.
const glance = 200 * time.Microsecond

// TryRead reads what has arrived on conn, which has no read deadline. If nothing has, it returns [os.ErrDeadlineExceeded].
func TryRead(conn net.Conn, p []byte) (int, error) {
	if direct, ok := conn.(interface{ tryRead([]byte) (int, error) }); ok {
		return direct.tryRead(p)
	}
	conn.SetReadDeadline(time.Now().Add(glance))
	defer conn.SetReadDeadline(time.Time{})
	return conn.Read(p)
}

// Idle reports whether conn's peer has neither sent data nor hung up. If it has, conn is spoilt.
func Idle(conn net.Conn) bool {
	_, err := TryRead(conn, make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
