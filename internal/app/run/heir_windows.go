package run

import (
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps the console's events from an heir.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// passable returns nothing: the heir opens the port again. Windows repeats a refused connect, which bridges the gap.
func passable(net.Listener) []*os.File { return nil }

func inheritListener(_ int, address string) (net.Listener, error) { return net.Listen("tcp", address) }
