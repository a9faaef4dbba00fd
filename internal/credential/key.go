package credential

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

const (
	keyFile    = "fingerprint-key.json"
	keyVersion = 1
	keySize    = sha256.Size
)

// storedKey is the content of keyFile.
type storedKey struct {
	Version int    `json:"version"`
	Key     []byte `json:"key"`
}

// LoadKey returns the key that fromEnv stands for or, if that is blank, the one
// stored in dir, which it makes on first use. Processes that share dir all get
// the same key. It never replaces one, since earlier reports depend on it.
func LoadKey(dir, fromEnv string) ([]byte, error) {
	// A CI secret is often saved with a newline in one job and without in the next.
	if phrase := strings.TrimSpace(fromEnv); phrase != "" {
		key := sha256.Sum256([]byte(phrase))
		return key[:], nil
	}
	key, err := readKey(dir)
	if errors.Is(err, statefile.ErrDamaged) || errors.Is(err, statefile.ErrNewer) {
		return nil, fmt.Errorf("%w: delete it to get a new key, or set TLSMEDIC_FINGERPRINT_KEY", err)
	}
	if err != nil {
		if key, err = createKey(dir); err != nil {
			return nil, fmt.Errorf("keeping the fingerprint key: %w", err)
		}
	}
	return key, nil
}

// KeyID names a key without giving it away. Fingerprints can be compared only under equal IDs.
func KeyID(key []byte) string {
	if len(key) == 0 {
		return ""
	}
	return fingerprint(key, "key", "id")
}

func readKey(dir string) ([]byte, error) {
	path := filepath.Join(dir, keyFile)
	var file storedKey
	if err := statefile.Load(path, keyVersion, &file); err != nil {
		return nil, err
	}
	if len(file.Key) != keySize {
		return nil, fmt.Errorf("%s %w", path, statefile.ErrDamaged)
	}
	return file.Key, nil
}

// createKey stores a new key, unless another process got there first.
func createKey(dir string) ([]byte, error) {
	unlock, err := statefile.Lock(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if key, err := readKey(dir); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // It never fails.
	return key, statefile.Save(filepath.Join(dir, keyFile), storedKey{Version: keyVersion, Key: key})
}
