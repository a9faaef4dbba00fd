// Package socket has the ways to end a connection, and makes TCP cheaper on Linux.
// Each system call through package net wakes the runtime's monitor thread, in case the call blocks. Calls on a
// non-blocking socket never do, and a proxy that mostly waits pays for each wake-up.
package socket

import (
	"context"
	"errors"
	"io"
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

// Hurry gives conn's reads grace to finish once ctx has ended. After stop has returned, it sets no more deadline.
func Hurry(ctx context.Context, conn net.Conn, grace time.Duration) (stop func()) {
	set := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		conn.SetReadDeadline(time.Now().Add(grace))
		close(set)
	})
	return func() {
		if !cancel() {
			<-set
		}
	}
}

// CloseWrite passes a half-close on, if conn can.
func CloseWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Reset closes conn so that its peer cannot take it for an orderly end.
func Reset(conn net.Conn) {
	switch bottom := Bottom(conn).(type) {
	case interface{ Reset() }:
		bottom.Reset()
	case *net.TCPConn:
		_ = bottom.SetLinger(0) // It fails only if the socket is closed already.
		bottom.Close()
	default:
		bottom.Close()
	}
}

// Bottom returns the connection below all of conn's wrappers.
func Bottom(conn net.Conn) net.Conn {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return conn
		}
		conn = wrapper.NetConn()
	}
}
