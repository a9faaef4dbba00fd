//go:build unix

package socket

import "syscall"

// limit fails on macOS, which takes a size only once the socket is connected.
func limit(fd uintptr, _ string) error {
	return syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, SmallSegment)
}
