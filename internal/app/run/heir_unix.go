//go:build unix

package run

import (
	"net"
	"os"
	"syscall"
)

// detached keeps the terminal's signals from an heir.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// passable returns a copy of the listener's socket, in whose queue clients wait for the heir.
func passable(listener net.Listener) []*os.File {
	socket, _ := listener.(*net.TCPListener).File() // Without it the heir cannot start, and that is reported.
	return []*os.File{socket}
}

func inheritListener(n int, _ string) (net.Listener, error) {
	socket := inherited(n)
	defer socket.Close()
	return net.FileListener(socket)
}
