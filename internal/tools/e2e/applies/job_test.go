//go:build deploys && linux

package applies

import (
	"context"
	"encoding/hex"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// commandLimit only ends a program that hangs.
const commandLimit = 3 * time.Minute

// A job is a project's folder and its storage account, with none of this machine's settings.
type job struct {
	*testing.T
	account *account
	dir     string
	env     []string
}

func newJob(t *testing.T) *job {
	j := &job{T: t, account: newAccount(t), dir: t.TempDir()}
	j.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "SSL_CERT_FILE=" + write(t, j.dir, "roots.pem", string(world.Root.PEM()))}
	return j
}

func (j *job) run(args ...string) (output string, err error) {
	ctx, cancel := context.WithTimeout(j.Context(), commandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = j.dir, j.env, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (j *job) must(args ...string) {
	j.Helper()
	if output, err := j.run(args...); err != nil {
		j.Fatalf("%v: %v\n%s", args, err, output)
	}
}

func protected(command ...string) []string {
	return append([]string{binary, "run", "--intercept", "deploy", "--"}, command...)
}

// ballast makes the state as large as a small real project's. Both tools store it twice, as an input and an output.
func ballast() string { return hex.EncodeToString(lab.Bytes(3, 16<<10)) }
