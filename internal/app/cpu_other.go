//go:build !unix

package app

import "time"

// cpuTime is not measured here, so the number of threads stays Go's own.
func cpuTime() (time.Duration, bool) { return 0, false }
