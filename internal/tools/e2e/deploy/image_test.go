//go:build image && linux

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// TestImage builds the Dockerfile and runs the result, as root, with no daemon
// and no registry: this machine's /usr and Go stand in for the golang image.
func TestImage(t *testing.T) {
	program, store := e2e.Tool(t, "buildah"), t.TempDir()
	buildah := func(args ...string) *exec.Cmd {
		cmd := command(t, program, append([]string{"--storage-driver=vfs", "--root=" + store + "/root", "--runroot=" + store + "/run"}, args...)...)
		cmd.Env = append(cmd.Env, "BUILDAH_ISOLATION=chroot")
		return cmd
	}
	must := func(args ...string) string { t.Helper(); return strings.TrimSpace(output(t, buildah(args...))) }

	output(t, exec.Command("go", "mod", "download", "-C", root))
	goEnv := strings.Split(output(t, exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE")), "\n")
	base := must("from", "scratch")
	files := must("mount", base)
	for _, dir := range []string{"bin", "lib", "lib64"} {
		check(t, os.Symlink("usr/"+dir, filepath.Join(files, dir)))
	}
	check(t, os.Mkdir(filepath.Join(files, "tmp"), 0o777))
	must("copy", base, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/")
	must("config", "--env=PATH=/goroot/bin:/usr/bin", "--env=GOMODCACHE=/modules", "--env=GOCACHE=/cache", "--env=GOPROXY=off", base)
	must("commit", base, "go")
	must("build", "--pull-never", "--from=go", "--format=docker", "--build-arg=VERSION=1.2.3", "--tag=tlsmedic",
		"--volume=/usr:/usr:ro", "--volume="+goEnv[0]+":/goroot:ro", "--volume="+goEnv[1]+":/modules", "--volume="+goEnv[2]+":/cache", ".")

	container := must("from", "--pull-never", "tlsmedic")
	wantText(t, must("run", container, "tlsmedic", "version"), "1.2.3")
	wantText(t, must("run", container, "tlsmedic", "demo"), "HEALED")

	listen, admin := freeAddresses(t)
	inside := []string{"run", "--env=TLSMEDIC_LISTEN=" + listen, "--env=TLSMEDIC_ADMIN=" + admin, container, "tlsmedic"}
	serve := buildah(slices.Concat(inside, []string{"serve", "--intercept", "downloads"})...)
	serve.Cancel = func() error { return serve.Process.Signal(syscall.SIGTERM) }
	serve.WaitDelay = patience
	start(t, serve, "http://"+admin+"/readyz")
	must(slices.Concat(inside, []string{"health"})...)
	info, err := os.Stat(filepath.Join(must("mount", container), "var/lib/tlsmedic/ca.pem"))
	check(t, err)
	if user := info.Sys().(*syscall.Stat_t).Uid; user != 65532 {
		t.Errorf("serve runs as user %d", user)
	}
}
