package app

import (
	"os"
	"runtime/debug"
)

// runtimeShare leaves the rest of a container's memory to what it is also charged for: the program's code and socket buffers.
const runtimeShare = 0.8

// followMemoryLimit sets Go's memory limit from the container's, if there is one. The data path sizes its buffers by it.
func followMemoryLimit(containerLimit func() (uint64, error)) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if limit, err := containerLimit(); err == nil {
		debug.SetMemoryLimit(int64(float64(limit) * runtimeShare))
	}
}
