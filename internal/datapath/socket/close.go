package socket

import (
	"errors"
	"io"
	"net"
)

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
