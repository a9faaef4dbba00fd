package socket

import "net"

// WhenReadable reports false: Windows has no documented way to wait for a socket without reading from it.
func WhenReadable(net.Conn, func()) bool { return false }
