// Package e2e holds the tests that need more than Go: real clients, cloud SDKs,
// a browser and Prometheus. It is a module of its own, so that their
// dependencies stay out of the product's.
package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Tool returns the path of the first of names that is installed, or skips the test.
func Tool(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skipf("needs one of %v on PATH; .ci/run installs it", names)
	return ""
}

// Listening returns nil if a server takes connections at address.
func Listening(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Root returns the folder of the product's module.
func Root() (string, error) {
	dir, err := os.Getwd()
	for err == nil && filepath.Base(dir) != "e2e" && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, "..", "..", ".."), err
}

// Build compiles tlsmedic into dir and returns the binary's path.
func Build(dir string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "tlsmedic")
	// Unlike "go build", "go run" keeps the linked program in the build cache, so that all test packages share one link.
	build := exec.Command("go", "run", "-C", root, "-exec", "cp", "./cmd/proxy", binary)
	build.Stderr = os.Stderr
	return binary, build.Run()
}
