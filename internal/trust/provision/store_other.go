//go:build unix && !darwin

package provision

import (
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// anchors is a folder of roots, from which a program makes the system's bundles.
type anchors struct {
	dir string
	// afterAdding and afterRemoving are that program's command lines.
	afterAdding, afterRemoving []string
	mode                       Mode
}

// OpenStore returns this system's store.
func OpenStore(mode Mode) Store {
	update, extract := []string{"update-ca-certificates"}, []string{"update-ca-trust", "extract"}
	for _, store := range []anchors{
		{"/etc/pki/ca-trust/source/anchors", extract, extract, mode},          // Fedora, RHEL, Amazon Linux, Azure Linux
		{"/etc/ca-certificates/trust-source/anchors", extract, extract, mode}, // Arch
		{"/etc/pki/trust/anchors", update, update, mode},                      // SUSE
		// Debian, Ubuntu and Alpine. Without --fresh, links to a removed root are left.
		{"/usr/local/share/ca-certificates", update, append(update, "--fresh"), mode},
	} {
		if _, err := os.Stat(store.dir); err == nil {
			return store
		}
	}
	return anchors{}
}

func (s anchors) List() []*x509.Certificate {
	var roots []*x509.Certificate
	for _, root := range s.files() {
		roots = append(roots, root)
	}
	return roots
}

// files maps the path of each file that holds just a root of ours to that root, under whatever name it was copied in.
func (s anchors) files() map[string]*x509.Certificate {
	files := make(map[string]*x509.Certificate)
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		if roots, _ := trust.ReadFile(path); len(roots) == 1 && len(ours(roots)) == 1 {
			files[path] = ours(roots)[0]
		}
	}
	return files
}

func (s anchors) Trusts(root *x509.Certificate) bool {
	return slices.ContainsFunc(s.List(), root.Equal)
}

func (s anchors) Add(a *ca.Authority) (string, error) {
	if s.dir == "" {
		return "", errors.New("this system has no folder for added roots; install the ca-certificates package")
	}
	path := filepath.Join(s.dir, "tlsmedic-"+ca.ID(a.Root.Subject)+".crt")
	if err := s.mode.asRoot(a.RootPEM, "sh", "-c", `umask 022 && cat >"$0"`, path); err != nil {
		return "", err
	}
	if err := s.mode.asRoot(nil, s.afterAdding...); err != nil {
		return "", errors.Join(err, s.mode.asRoot(nil, "rm", "-f", path))
	}
	return path, nil
}

func (s anchors) Remove(roots []*x509.Certificate) error {
	remove := []string{"rm", "-f"}
	for path, root := range s.files() {
		if slices.ContainsFunc(roots, root.Equal) {
			remove = append(remove, path)
		}
	}
	if err := s.mode.asRoot(nil, remove...); err != nil {
		return err
	}
	return s.mode.asRoot(nil, s.afterRemoving...)
}
