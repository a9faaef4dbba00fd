//go:build !linux

package process

import (
	"net/netip"
	"time"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

const (
	// superuser is that of macOS. A name on Windows has a domain, so none is the same.
	superuser = "root"
	// samplePeriod is long, since Windows copies its whole list of processes to tell one's parent.
	samplePeriod = 250 * time.Millisecond
)

func pids() (all []int) {
	found, _ := process.Pids()
	for _, pid := range found {
		all = append(all, int(pid))
	}
	return all
}

// read returns the zero value for a process that has ended, or is closed to this user.
func read[T any](pid int, field func(*process.Process) (T, error)) T {
	value, _ := field(&process.Process{Pid: int32(pid)})
	return value
}

func parentOf(pid int) int        { return int(read(pid, (*process.Process).Ppid)) }
func argsOf(pid int) []string     { return read(pid, (*process.Process).CmdlineSlice) }
func dirOf(pid int) string        { return read(pid, (*process.Process).Cwd) }
func environOf(pid int) []string  { return read(pid, (*process.Process).Environ) }
func executableOf(pid int) string { return read(pid, (*process.Process).Exe) }
func userOf(pid int) string       { return read(pid, (*process.Process).Username) }

func inspect(pid int) *Process {
	return &Process{Args: argsOf(pid), Env: environOf(pid), Dir: dirOf(pid)}
}

func socketOf(from, to netip.AddrPort) socket {
	is := func(end net.Addr, want netip.AddrPort) bool {
		ip, _ := netip.ParseAddr(end.IP)
		return end.Port == uint32(want.Port()) && ip.Unmap() == want.Addr()
	}
	all, _ := net.Connections("tcp")
	for _, c := range all {
		if pid := int(c.Pid); pid != 0 && is(c.Laddr, from) && is(c.Raddr, to) {
			return socket{user: userOf(pid), holder: func() int { return pid }}
		}
	}
	return socket{}
}

// SeesSockets says that a [Sample] has connections. Here listing them would cost a build too much.
const SeesSockets = false

type socketSampler struct{}

func (socketSampler) newConnections([]int) map[int][]netip.AddrPort { return nil }
