package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/prometheus/common/expfmt"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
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
		err = cause // The temporary file's name would only confuse.
	}
	return fmt.Errorf("write metrics to %s: %w", path, err)
}

// filePermissions let node_exporter read the file as a user of its own.
const filePermissions fs.FileMode = 0o644

func (m *Metrics) writeFile(path string) error {
	families, err := m.registry().Gather()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return err
		}
	}
	// A rename would replace a link, or a device such as /dev/stdout, and not write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, text.Bytes(), filePermissions)
	}
	return statefile.Write(path, text.Bytes(), filePermissions)
}
