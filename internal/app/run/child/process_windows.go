package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

func start(args []string, prepare func(*exec.Cmd)) (*exec.Cmd, error) {
	cmd := exec.Command(args[0], args[1:]...)
	prepare(cmd)
	return cmd, cmd.Start()
}

func exitCode(state *os.ProcessState) (code int, signalled bool) {
	return state.ExitCode(), windows.NTStatus(state.ExitCode()) == windows.STATUS_CONTROL_C_EXIT
}

// caughtSignals are Ctrl-C, Ctrl-Break and the closing of the console.
func caughtSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

func asksToStop(os.Signal) bool { return true }

func number(sig os.Signal) int {
	n, _ := sig.(syscall.Signal)
	return int(n)
}

// A forwarder has nothing to do: Windows sends console events to every process on the console.
type forwarder struct{}

func newForwarder() *forwarder { return new(forwarder) }

func (*forwarder) forward(os.Signal, *os.Process) {}

func (*forwarder) close() {}
