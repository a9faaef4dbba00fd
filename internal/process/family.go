package process

import (
	"context"
	"maps"
	"slices"
	"time"
)

// execTime lets a process finish replacing its program, during which it shows no environment.
const execTime = 5 * time.Millisecond

// A Family is the processes that began after it was made.
type Family struct{ older []int }

// NewFamily is called before a command starts.
func NewFamily() Family { return Family{older: pids()} }

func (f Family) members() []int {
	return slices.DeleteFunc(pids(), func(pid int) bool { return slices.Contains(f.older, pid) })
}

// Programs samples this process's descendants until ctx ends, and returns the names of their programs. It can miss a short one.
func (f Family) Programs(ctx context.Context) []string {
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	programs, descends := map[string]bool{}, map[int]bool{}
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return slices.Sorted(maps.Keys(programs))
		}
		known := descends
		descends = map[int]bool{}
		for _, pid := range f.members() {
			ours, seen := known[pid]
			if descends[pid] = ours || !seen && isDescendant(pid); descends[pid] {
				programs[programOf(pid)] = true
			}
		}
	}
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
