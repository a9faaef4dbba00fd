package process

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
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

func TestSamplerReportsEachConnectionToAnOutsiderOnce(t *testing.T) {
	var client *exec.Cmd
	_, to, _ := connect(t, func(cmd *exec.Cmd) { client, cmd.Args = cmd, append(cmd.Args, "https://user:secret@files.test/x") })
	pid, sampler := client.Process.Pid, socketSampler{}
	found := sampler.newConnections([]int{pid})
	if !slices.Equal(found[pid], []netip.AddrPort{to}) {
		t.Fatalf("found %v, want %v", found, to)
	}
	if again := sampler.newConnections([]int{pid}); len(again) > 0 {
		t.Errorf("found %v again", again)
	}
	var sample Sample
	sample.add(pid, []netip.AddrPort{to, to})
	if c := sample.Connections; len(c) != 1 || c[0].Program != "process.test" || c[0].To != to || !slices.Equal(c[0].Names, []string{"files.test"}) {
		t.Errorf("%+v", c)
	}
}

func TestSamplerLeavesOutWhatAFamilySaysToItself(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	own := []int{os.Getpid()}
	if found := new(socketSampler).newConnections(own); len(found) > 0 {
		t.Errorf("found %v", found)
	}
}
