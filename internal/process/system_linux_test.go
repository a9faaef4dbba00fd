package process

import (
	"os/exec"
	"syscall"
	"testing"
)

func TestBothWaysFindTheSameSocket(t *testing.T) {
	from, to, _ := connect(t, asItIs)
	uid, inode, err := askKernel(from, to)
	if err != nil {
		t.Skipf("this kernel has no sock_diag: %v", err)
	}
	if otherUID, otherInode := searchTables(from, to); inode == 0 || inode != otherInode || uid != otherUID {
		t.Errorf("user %d and inode %d, against %d and %d", uid, inode, otherUID, otherInode)
	}
}

func TestDescendantMayBeAnotherUsers(t *testing.T) {
	from, to, _ := connect(t, func(cmd *exec.Cmd) {
		cmd.Path, cmd.Dir = "/proc/self/exe", "/" // That user may not enter the folder of the test's program.
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	})
	if client := ClientOf(from, to); client.IsOurs() || !client.IsDescendant() {
		t.Errorf("ours: %v, a descendant: %v", client.IsOurs(), client.IsDescendant())
	}
}
