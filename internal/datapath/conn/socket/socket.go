// Package socket makes TCP cheaper on Linux. Each system call through package
// net wakes the runtime's monitor thread, in case the call blocks. Calls on a
// non-blocking socket never do, and on a proxy that mostly waits, those wake-ups
// cost more than a tenth of its time.
package socket

import (
	"net"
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
