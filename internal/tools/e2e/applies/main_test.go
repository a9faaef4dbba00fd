//go:build deploys && linux

// Package applies runs the real Terraform and Pulumi against Azurite, across a faulty link. "make test-deploys" runs it.
//
// The tools know a storage account only by its public name, on port 443. So the tests
// run in namespaces of their own, where there is only loopback and the lab's DNS.
package applies

import (
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// binaryVariable names tlsmedic's binary, and so tells a process that it is inside the namespaces.
const binaryVariable = "APPLIES_BINARY"

var (
	binary = os.Getenv(binaryVariable)
	world  *lab.Lab
)

func TestMain(m *testing.M) {
	if binary == "" {
		if err := runInNamespaces(); err != nil {
			log.Fatal(err)
		}
		return
	}
	world = lab.New()
	defer world.Close()
	if err := setUpNetwork(); err != nil {
		panic(err)
	}
	m.Run()
}

// runInNamespaces runs this program again, with its own network, mounts and processes.
// So nothing outlives the tests, not even the language host of a Pulumi that has failed.
func runInNamespaces() error {
	dir, err := os.MkdirTemp("", "applies")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built, err := e2e.Build(dir)
	if err != nil {
		return err
	}
	const script = `ip link set lo up
echo nameserver 127.0.0.1 >"$0/resolv.conf"
mount --bind "$0/resolv.conf" /etc/resolv.conf
exec "$@"`
	args := []string{"--net", "--mount", "--propagation=private", "--pid", "--kill-child", "--mount-proc"}
	if os.Getuid() != 0 {
		args = append(args, "--map-root-user")
	}
	cmd := exec.Command("unshare", append(append(args, "sh", "-ec", script, dir), os.Args...)...)
	cmd.Env = append(os.Environ(), binaryVariable+"="+built)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

// setUpNetwork makes sure that there is no way out, and passes the queries to port 53 on to the lab's DNS.
func setUpNetwork() error {
	if interfaces, err := net.Interfaces(); err != nil || countUp(interfaces) != 1 {
		return errors.Join(err, fmt.Errorf("%s is set, but this network has more than loopback", binaryVariable))
	}
	socket, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		return err
	}
	go func() {
		for {
			query := make([]byte, 1500)
			n, client, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			go func() { _, _ = socket.WriteTo(resolve(query[:n]), client) }()
		}
	}()
	return nil
}

func countUp(interfaces []net.Interface) (up int) {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			up++
		}
	}
	return up
}

// resolve returns an empty reply if anything fails, and the client asks again.
func resolve(query []byte) []byte {
	conn, err := net.Dial("udp", world.DNS.Addr)
	if err != nil {
		return nil
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = conn.Write(query)
	reply := make([]byte, 1500)
	n, _ := conn.Read(reply)
	return reply[:n]
}

// need fails rather than skips, since a measurement that did not run must not pass.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatal(err)
		}
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
