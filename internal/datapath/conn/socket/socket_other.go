//go:build !linux

package socket

import "net"

// Lean returns conn: this system has no cheaper way.
func Lean(conn net.Conn) net.Conn { return conn }
