// Package statefile keeps small files whole, however many processes share
// them and whenever one of those dies.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Why [Load] could not use a file.
var (
	ErrDamaged = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer tlsmedic")
)

// ErrShared starts the error of [CheckPrivate].
var ErrShared = errors.New("another user can write to")

// Load reads a JSON file into value, provided that its "version" field is version.
func Load(path string, version int, value any) error {
	data, err := robustio.ReadFile(path)
	if err != nil {
		return err
	}
	if err := decode(data, version, value); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	return nil
}

// decode drops the decoder's own errors, which may quote a key.
func decode(data []byte, version int, value any) error {
	var head struct{ Version int }
	switch err := json.Unmarshal(data, &head); {
	case err == nil && head.Version > version:
		return ErrNewer
	case err != nil || head.Version != version || json.Unmarshal(data, value) != nil:
		return ErrDamaged
	}
	return nil
}

// Save writes value as JSON that only its owner can read, and that outlasts a loss of power.
func Save(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return replace(path, append(data, '\n'), 0o600, (*os.File).Sync)
}

// Write replaces a file in one step: a reader sees all of the old or all of the new.
// It does not wait for the disk, so it is for files that can be made again.
func Write(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, func(*os.File) error { return nil })
}

func replace(path string, data []byte, mode fs.FileMode, flush func(*os.File) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	// Some mounted volumes have no modes. Failing leaves the draft's own 0600, which is safe.
	_ = draft.Chmod(mode)
	_, err = draft.Write(data)
	if err := errors.Join(err, flush(draft), draft.Close()); err != nil {
		return err
	}
	return robustio.Rename(draft.Name(), path) // Windows refuses while a reader has the file open
}
