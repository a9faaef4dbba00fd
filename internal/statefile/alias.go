package statefile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const aliasPrefix = ".alias-"

// Alias returns a name that no other process on any machine has, until release is called or the process dies.
// A name that is free again is used again, so there are only as many as were ever held at once.
// Each is the name of an empty file in dir. Where that cannot be written, every name is new.
func Alias(dir string) (name string, release func()) {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), aliasPrefix); ok {
			names = append(names, name)
		}
	}
	_ = os.MkdirAll(dir, 0o700)
	for _, name := range append(names, newAlias()) {
		lock := flock.New(filepath.Join(dir, aliasPrefix+name), flock.SetFlag(os.O_RDWR|os.O_CREATE))
		if held, _ := lock.TryLock(); held {
			return name, func() { lock.Close() }
		}
	}
	return newAlias(), func() {}
}

func newAlias() string { return strings.ToLower(rand.Text()[:10]) }
