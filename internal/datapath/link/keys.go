package link

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

const (
	keySize = 32
	// keyLimit keeps the names of all keys within one server name.
	keyLimit = 8
)

// A Keyring holds the keys that the ends of a link share, each as a line of hex.
// Two ends need one key in common, so a key can be changed without an outage.
type Keyring struct {
	// Read returns the text of the key file. It is called at each use.
	Read func() ([]byte, error)

	mu   sync.Mutex
	text []byte
	keys []key
}

// Check says what is wrong with the keys, if anything. Its errors hold none of them.
func (r *Keyring) Check() error {
	_, err := r.current()
	return err
}

// current returns the keys, at least one. While the file is missing or half written, the last good ones stand.
func (r *Keyring) current() ([]key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.reload(); r.keys == nil {
		return nil, err
	}
	return r.keys, nil
}

func (r *Keyring) reload() error {
	if r.Read == nil {
		return errors.New("none was given")
	}
	text, err := r.Read()
	if err != nil || r.keys != nil && bytes.Equal(text, r.text) {
		return err
	}
	keys, err := parseKeys(text)
	if err == nil {
		r.text, r.keys = text, keys
	}
	return err
}

// NewKey returns a line for a key file.
func NewKey() []byte {
	secret := make([]byte, keySize)
	rand.Read(secret)
	return fmt.Appendf(nil, "%x\n", secret)
}

// KeyFile returns the [Keyring.Read] of a file. Its errors leave the path to the caller.
func KeyFile(path string) func() ([]byte, error) {
	return func() ([]byte, error) {
		// A pipe could be read only once.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, errors.New("it is not a regular file")
		}
		return textfile.Read(path)
	}
}

// CreateKeyFile writes a new key, for its owner alone to read, unless the file exists.
func CreateKeyFile(path string) (made bool, err error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, textfile.Cause(err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false, textfile.Cause(err)
	}
	_, err = file.Write(NewKey())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(path)
		return false, textfile.Cause(err)
	}
	return true, nil
}

// parseKeys skips blank lines, and comments from "#" on.
func parseKeys(data []byte) ([]key, error) {
	var keys []key
	for i, line := range strings.Split(textfile.Decode(data), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		secret, err := hex.DecodeString(line)
		switch {
		case line == "":
			continue
		case err != nil || len(secret) != keySize:
			return nil, fmt.Errorf("line %d is not a key of %d hex digits", i+1, 2*keySize)
		case len(keys) == keyLimit:
			return nil, fmt.Errorf("it holds more than %d keys", keyLimit)
		}
		keys = append(keys, deriveKey(secret))
	}
	if keys == nil {
		return nil, errors.New("it holds no key")
	}
	return keys, nil
}
