package socket

import "syscall"

const (
	// userMTU is IP_USER_MTU and IPV6_USER_MTU. Windows cannot set TCP_MAXSEG, and derives the size from this.
	userMTU = 76
	// leastMTU is the lowest that IPv6 allows.
	leastMTU = 1280
)

func limit(fd uintptr, network string) error {
	level := syscall.IPPROTO_IP
	if network == "tcp6" {
		level = syscall.IPPROTO_IPV6
	}
	return syscall.SetsockoptInt(syscall.Handle(fd), level, userMTU, leastMTU)
}
