// Package socket makes TCP cheaper on Linux. Each system call through package
// net wakes the runtime's monitor thread, in case the call blocks. Calls on a
// non-blocking socket never do, and on a proxy that mostly waits, those wake-ups
// cost more than a tenth of its time.
package socket
