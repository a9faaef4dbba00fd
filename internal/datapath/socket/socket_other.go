//go:build !linux

package socket

import "net"

// Lean returns conn: this system has no cheaper way.
func Lean(conn net.Conn) net.Conn { return conn }

// Unacknowledged reports false: this system does not tell.
func Unacknowledged(net.Conn) bool { return false }
