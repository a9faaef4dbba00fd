//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

func TestNamesOfSkippedReportsCannotDriveTheTerminal(t *testing.T) {
	const empty = `{"version":1,"hosts":[]}`
	dir := t.TempDir()
	for name, text := range map[string]string{"a.json": empty, "b\x1b[2J.json": empty, "c\x1b[2J.json": "{}"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var warnings strings.Builder
	err := mergeReports(report.NewCollector(report.CollectorOptions{}), []string{dir}, time.Time{}, &warnings)
	if got := warnings.String(); err != nil || strings.Count(got, "left out") != 2 || strings.Contains(got, "\x1b") {
		t.Errorf("warned %q, and returned %v", got, err)
	}
}
