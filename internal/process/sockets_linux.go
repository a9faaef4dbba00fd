package process

import (
	"fmt"
	"net/netip"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// SeesSockets says that a [Sample] has connections.
const SeesSockets = true

// dnsPort is that of look-ups, which are no traffic of the command's own.
const dnsPort = 53

// A socketSampler reads the kernel's tables only when a process has a socket that it has not seen.
type socketSampler struct{ known map[uint64]int }

// newConnections returns where each process has connected to since the last call.
func (s *socketSampler) newConnections(pids []int) map[int][]netip.AddrPort {
	known, holders, fresh := s.known, map[uint64]int{}, false
	for _, pid := range pids {
		for _, target := range read(pid, procfs.Proc.FileDescriptorTargets) {
			var inode uint64
			if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err == nil {
				holders[inode], fresh = pid, fresh || known[inode] == 0
			}
		}
	}
	if s.known = holders; !fresh {
		return nil
	}
	table, listening := tcpTable(), map[uint64]bool{}
	for _, line := range table {
		if line.St == unix.BPF_TCP_LISTEN && holders[line.Inode] != 0 {
			listening[line.LocalPort] = true
		}
	}
	found := map[int][]netip.AddrPort{}
	for _, line := range table {
		pid := holders[line.Inode]
		address, _ := netip.AddrFromSlice(line.RemAddr)
		amongThemselves := address.Unmap().IsLoopback() && listening[line.RemPort]
		if pid != 0 && known[line.Inode] == 0 && !listening[line.LocalPort] && !amongThemselves && line.RemPort != dnsPort {
			found[pid] = append(found[pid], netip.AddrPortFrom(address.Unmap(), uint16(line.RemPort)))
		}
	}
	return found
}

// tcpTable reads every socket, which takes milliseconds.
func tcpTable() procfs.NetTCP {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	v4, _ := fs.NetTCP()  //nolint:staticcheck // Its successor is netlink, which some sandboxes forbid.
	v6, _ := fs.NetTCP6() //nolint:staticcheck // The same.
	return append(v4, v6...)
}
