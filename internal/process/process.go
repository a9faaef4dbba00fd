// Package process finds the program behind a loopback connection, and the processes that a command has started.
// Of all that it reads, only a program's name may ever be recorded.
package process

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Process is what the system tells of one. What it does not tell is empty.
type Process struct {
	// Program is the name of its executable, in lower case and with no ".exe".
	Program   string
	Args, Env []string
	// Dir is its working folder.
	Dir string
	// Root leads to its files, if it has others than this process, as in a container.
	Root string
}

// Path returns where this process finds a file that p names.
func (p *Process) Path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.Dir, name)
	}
	return filepath.Join(p.Root, name)
}

// A socket is a client's end of a connection.
type socket struct {
	// user is empty if the system does not tell.
	user string
	// holder returns the id of the process that has it open, or 0.
	holder func() int
}

// A Client is whoever is at the other end of a connection. Nothing is looked up until a method needs it, and then only once.
type Client struct {
	from, to netip.AddrPort

	findSocket, findProcess sync.Once
	socket                  socket
	pid                     int
	process                 *Process
}

// ClientOf returns the client of a connection, which must still be open when it is asked about.
func ClientOf(from, to netip.AddrPort) *Client { return &Client{from: from, to: to} }

func (c *Client) user() string {
	c.findSocket.Do(func() {
		if c.from.Addr().IsLoopback() {
			c.socket = socketOf(c.from, c.to)
		}
	})
	return c.socket.user
}

// IsOurs reports whether the client runs as this process's user, or as root.
func (c *Client) IsOurs() bool {
	return c.user() != "" && (c.user() == superuser || c.user() == userOf(os.Getpid()))
}

// Process returns nil if the system does not tell which it is.
func (c *Client) Process() *Process {
	c.findProcess.Do(func() {
		if c.user() != "" {
			c.pid = c.socket.holder()
		}
		if program := programOf(c.pid); program != "" {
			c.process = inspect(c.pid)
			c.process.Program = program
		}
	})
	return c.process
}

// IsDescendant reports whether this process has started the client, as whichever user.
// Only root sees which of another user's processes holds a socket. For anyone else, one descendant with that user will do.
func (c *Client) IsDescendant() bool {
	if c.Process(); c.pid != 0 {
		return isDescendant(c.pid)
	}
	return c.user() != "" && slices.ContainsFunc(pids(), func(pid int) bool { return userOf(pid) == c.user() && isDescendant(pid) })
}

// ancestryLimit ends the walk up a tree in which a reused id has made a loop.
const ancestryLimit = 100

func isDescendant(pid int) bool {
	for range ancestryLimit {
		if pid = parentOf(pid); pid == os.Getpid() || pid == 0 {
			break
		}
	}
	return pid == os.Getpid()
}

// programOf returns "" for a process that has ended or cannot be read.
func programOf(pid int) string {
	if pid == 0 {
		return ""
	}
	_, file := filepath.Split(executableOf(pid))
	return strings.TrimSuffix(strings.ToLower(file), ".exe")
}
