//go:build unix

package app

import (
	"syscall"
	"time"
)

// cpuTime returns how much processor time the process has used.
func cpuTime() (time.Duration, bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
