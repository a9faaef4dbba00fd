package metrics

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path in one step, so that node_exporter's
// textfile collector never reads half of it. It leaves out the go_ and process_
// series, which would clash with node_exporter's own.
func (m *Metrics) WriteFile(path string) error {
	err := m.writeFile(path)
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // without the name of the temporary file
	}
	return fmt.Errorf("write metrics to %s: %w", path, err)
}

func (m *Metrics) writeFile(path string) error {
	// A rename would replace a link, or a device such as /dev/stdout, and not write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, filePermissions)
		if err != nil {
			return err
		}
		return m.writeAndClose(file)
	}
	// The collector reads only names that end in .prom.
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := m.writeAndClose(temp); err != nil {
		return err
	}
	if err := os.Chmod(temp.Name(), filePermissions); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// filePermissions let node_exporter read the file as a user of its own.
const filePermissions fs.FileMode = 0o644

func (m *Metrics) writeAndClose(file *os.File) error {
	if err := m.write(file, m.registry); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}
