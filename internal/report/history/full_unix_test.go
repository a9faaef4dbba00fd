//go:build linux || darwin

package history

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A limit on this process's file sizes cuts a write short, as a full disk does.
func TestFullDiskTearsOneLine(t *testing.T) {
	// The limit also applies to go test's own log of the files that are opened, so it must be above that log's size.
	const padding = 8 << 20
	dir, now := t.TempDir(), time.Now()
	first, last := handshake("a.test", 1, now), handshake("a.test", 4, now)
	start := append(lines(first), append(bytes.Repeat([]byte(" "), padding), '\n')...)
	must(t, os.WriteFile(filepath.Join(dir, currentFile), start, 0o600))
	var warnings []error
	l := Open(dir, func(err error) { warnings = append(warnings, err) })

	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(start) + 20), Max: roomy.Max}))
	for n := 2; n <= 3; n++ {
		l.Observe(handshake("a.test", n, now))
		l.flush()
	}
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))

	l.Observe(last)
	must(t, l.Close())
	wantRecords(t, dir, first, last)
	if len(warnings) != 1 || !errors.Is(warnings[0], syscall.EFBIG) {
		t.Errorf("warnings: %v", warnings)
	}
}
