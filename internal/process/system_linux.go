package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	superuser = "0"
	// samplePeriod is shorter than the life of any Java virtual machine that connects.
	samplePeriod = 100 * time.Millisecond
)

func pids() (all []int) {
	procs, _ := procfs.AllProcs()
	for _, p := range procs {
		all = append(all, p.PID)
	}
	return all
}

// read returns the zero value for a process that has ended, or is closed to this user.
func read[T any](pid int, field func(procfs.Proc) (T, error)) (value T) {
	if p, err := procfs.NewProc(pid); err == nil {
		value, _ = field(p)
	}
	return value
}

func parentOf(pid int) int       { return read(pid, procfs.Proc.Stat).PPID }
func argsOf(pid int) []string    { return read(pid, procfs.Proc.CmdLine) }
func dirOf(pid int) string       { return read(pid, procfs.Proc.Cwd) }
func environOf(pid int) []string { return read(pid, procfs.Proc.Environ) }

func executableOf(pid int) string {
	return strings.TrimSuffix(read(pid, procfs.Proc.Executable), " (deleted)")
}

func userOf(pid int) string {
	if pid == os.Getpid() {
		return strconv.Itoa(os.Geteuid())
	}
	if status := read(pid, procfs.Proc.NewStatus); status.PID != 0 {
		return strconv.FormatUint(status.UIDs[1], 10)
	}
	return ""
}

func inspect(pid int) *Process {
	p := &Process{Args: argsOf(pid), Env: environOf(pid), Dir: dirOf(pid)}
	root := fmt.Sprintf("/proc/%d/root", pid)
	theirs, _ := os.Stat(root)
	if ours, _ := os.Stat("/"); !os.SameFile(theirs, ours) {
		p.Root = root
	}
	return p
}

func socketOf(from, to netip.AddrPort) socket {
	uid, inode, err := askKernel(from, to)
	if err != nil {
		uid, inode = searchTables(from, to)
	}
	if inode == 0 { // A socket that has been closed has none, and counts as root's.
		return socket{}
	}
	return socket{user: strconv.FormatUint(uid, 10), holder: func() int {
		name := fmt.Sprintf("socket:[%d]", inode)
		for _, pid := range slices.Backward(pids()) { // A client is most often young.
			if slices.Contains(read(pid, procfs.Proc.FileDescriptorTargets), name) {
				return pid
			}
		}
		return 0
	}}
}

// The structures of sock_diag(7), in the machine's byte order but for the ports.
type (
	diagID struct {
		Ports               [4]byte
		Source, Destination [16]byte
		Interface           uint32
		Cookie              uint64
	}
	diagRequest struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              diagID
	}
	diagReply struct {
		Header     unix.NlMsghdr
		_          [4]uint8
		ID         diagID
		_          [3]uint32
		UID, Inode uint32
	}
)

// askKernel finds one socket in some microseconds, however many there are.
func askKernel(from, to netip.AddrPort) (uid, inode uint64, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(fd)

	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: diagID{Cookie: ^uint64(0)}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if from.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint32(request.ID.Ports[:], uint32(from.Port())<<16|uint32(to.Port()))
	copy(request.ID.Source[:], from.Addr().AsSlice())
	copy(request.ID.Destination[:], to.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, request) // Its size is fixed.
	if _, err := unix.Write(fd, message); err != nil {
		return 0, 0, err
	}

	var reply diagReply
	message = make([]byte, binary.Size(reply))
	if _, err := unix.Read(fd, message); err != nil {
		return 0, 0, err
	}
	// With no such connection, the kernel offers a listener on that port.
	if _, _ = binary.Decode(message, binary.NativeEndian, &reply); reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.ID.Ports != request.ID.Ports {
		return 0, 0, errors.ErrUnsupported
	}
	return uint64(reply.UID), uint64(reply.Inode), nil
}

// searchTables is for sandboxes and units that allow no netlink.
func searchTables(from, to netip.AddrPort) (uid, inode uint64) {
	is := func(ip net.IP, port uint64, want netip.AddrPort) bool {
		return port == uint64(want.Port()) && ip.Equal(want.Addr().AsSlice())
	}
	for _, line := range tcpTable() {
		if is(line.LocalAddr, line.LocalPort, from) && is(line.RemAddr, line.RemPort, to) {
			return line.UID, line.Inode
		}
	}
	return 0, 0
}
