//go:build unix

package provision

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// unattendedTimeout ends a tool that waits for consent which nobody is there to give.
	unattendedTimeout = time.Minute
	// stopTime is how long such a tool then has to end.
	stopTime = 2 * time.Second
)

// asRoot runs a program as root, through sudo if need be. So tlsmedic itself stays
// with the user, and with the user's state folder.
func (m Mode) asRoot(input []byte, args ...string) error {
	ctx, sudo := context.Background(), []string{"sudo", "--"}
	if m == Unattended {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, unattendedTimeout)
		defer cancel()
		sudo = []string{"sudo", "-n", "--"}
	}
	program, remedy := args[0], ""
	if os.Geteuid() != 0 {
		args, remedy = append(sudo, args...), "; it takes root, or the right to use sudo"
	}
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), &complaint, stopTime
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // Unlike SIGKILL, sudo passes this on.
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed: %s%s", program, cmp.Or(strings.TrimSpace(complaint.String()), err.Error()), remedy)
	}
	return nil
}
