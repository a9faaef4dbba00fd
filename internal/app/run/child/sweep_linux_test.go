package child

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// childrenOf waits for the command and the witness.
func childrenOf(t *testing.T, pid int) (children []int) {
	t.Helper()
	lab.Eventually(t, 2, func() int {
		children = nil
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, path := range stats {
			stat, _ := os.ReadFile(path)
			_, afterName, _ := strings.Cut(string(stat), ") ")
			if fields := strings.Fields(afterName); len(fields) > 1 && fields[1] == strconv.Itoa(pid) {
				child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
				children = append(children, child)
			}
		}
		return len(children)
	})
	return children
}

func TestSupervisorThatSignalsEachProcessInTurn(t *testing.T) {
	for _, order := range []string{"parent first", "children first"} {
		t.Run(order, func(t *testing.T) {
			wrapper, lines, caught := startWrapper(t, time.Hour)
			processes := append([]int{wrapper.Process.Pid}, childrenOf(t, wrapper.Process.Pid)...)
			if order == "children first" {
				slices.Reverse(processes)
			}
			for _, pid := range processes {
				_ = syscall.Kill(pid, syscall.SIGTERM)
				if pid == wrapper.Process.Pid {
					caught.Scan()
					time.Sleep(20 * time.Millisecond) // The supervisor is slow, so that a forwarded signal would arrive by itself.
				}
			}
			lines.Scan()
			got := []string{lines.Text()}
			// The wrapper deals with signals in order, so a second SIGTERM would come before this.
			_ = wrapper.Process.Signal(syscall.SIGUSR2)
			lines.Scan()
			got = append(got, lines.Text())
			_ = wrapper.Wait()
			if want := []string{fmt.Sprint(int(syscall.SIGTERM)), fmt.Sprint(int(syscall.SIGUSR2))}; !slices.Equal(got, want) {
				t.Errorf("the command got signals %v, want %v", got, want)
			}
		})
	}
}
