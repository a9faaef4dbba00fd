package tuning

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// runtimeShare leaves the rest of a container's memory to what it is also charged for: the program's code and socket buffers.
const runtimeShare = 0.8

// followContainerLimit sets Go's memory limit from the cgroup's. The data path sizes its buffers by it.
func followContainerLimit() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		debug.SetMemoryLimit(int64(float64(limit) * runtimeShare))
	}
}
