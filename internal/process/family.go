package process

import (
	"slices"
	"time"
)

// execTime lets a process finish replacing its program, during which it shows no environment.
const execTime = 5 * time.Millisecond

// A Family is the processes that began after it was made.
type Family struct {
	// older holds the ids of the other processes, in order.
	older []int
}

// NewFamily is called before a command starts.
func NewFamily() Family { return Family{older: slices.Sorted(slices.Values(pids()))} }

func (f Family) members() []int {
	return slices.DeleteFunc(pids(), func(pid int) bool {
		_, older := slices.BinarySearch(f.older, pid)
		return older
	})
}

// AnyHas reports whether a member's environment has an entry that fits. That finds a daemon too, whose ancestry is lost.
func (f Family) AnyHas(fits func(entry string) bool) bool {
	return slices.ContainsFunc(f.members(), func(pid int) bool {
		env := environOf(pid)
		if len(env) == 0 && programOf(pid) != "" {
			time.Sleep(execTime)
			env = environOf(pid)
		}
		return slices.ContainsFunc(env, fits)
	})
}

// Everyone returns the family of all processes.
func Everyone() Family { return Family{} }
