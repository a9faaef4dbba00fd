//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// The words that run a command line in a shell, and that set a variable for a command.
const (
	throughShell = "sh -c '…'"
	withVariable = "env %s=… COMMAND"
)

// start finds and starts a program as execvp does.
func start(args []string, prepare func(*exec.Cmd)) (*exec.Cmd, error) {
	cmd := exec.Command(args[0], args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // The user has put "." on PATH, and a shell would obey that.
	}
	prepare(cmd)
	cmd.SysProcAttr = attributes()
	err := cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) && isScript(cmd.Path) {
		return start(append([]string{"/bin/sh", cmd.Path}, args[1:]...), prepare)
	}
	return cmd, err
}

// isScript tells a script with no "#!" line from a program for another machine, as shells do.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	return !slices.Contains(head[:n], 0)
}

func exitCode(state *os.ProcessState) (code int, signalled bool) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return codeSignal + int(status.Signal()), true
	}
	return state.ExitCode(), false
}
