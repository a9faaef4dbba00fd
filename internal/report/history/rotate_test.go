package history

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func folderSize(t *testing.T, dir string) (size int64) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		size += info.Size()
	}
	return size
}

// numbers returns the numbers of the handshakes and of the findings, each by host.
func numbers(t *testing.T, dir string) (handshakes, findings map[string][]int) {
	handshakes, findings = map[string][]int{}, map[string][]int{}
	for _, record := range readAll(t, dir, time.Time{}) {
		switch r := record.(type) {
		case inspect.Handshake:
			handshakes[r.Host] = append(handshakes[r.Host], r.Port)
		case inspect.Finding:
			findings[r.Host] = append(findings[r.Host], r.Port)
		}
	}
	return handshakes, findings
}

// unbroken reports whether each number is one more than the last.
func unbroken(numbers []int) bool {
	for i, n := range numbers {
		if n != numbers[0]+i {
			return false
		}
	}
	return true
}

func TestSizeIsBoundedAndFindingsOutliveSuccesses(t *testing.T) {
	s, now := store{dir: t.TempDir(), fileLimit: 4 << 10, findingsLimit: 16 << 10}, time.Now()
	const rounds = 300
	for n := 1; n <= rounds; n++ {
		must(t, s.append(lines(handshake("a.test", n, now), finding(n, now)), now))
		if size := folderSize(t, s.dir); size > 2*s.fileLimit+s.findingsLimit {
			t.Fatalf("%d bytes after %d rounds", size, n)
		}
	}
	handshakes, findings := numbers(t, s.dir)
	ok, bad := handshakes["a.test"], findings["bad.test"]
	if !unbroken(ok) || !unbroken(bad) || ok[len(ok)-1] != rounds || bad[len(bad)-1] != rounds || len(bad) < 3*len(ok) {
		t.Errorf("handshakes %v\nfindings %v", ok, bad)
	}
}

func TestAgeIsBounded(t *testing.T) {
	s, start := newStore(t.TempDir()), time.Now()
	write := func(day int) {
		now := start.Add(time.Duration(day) * 24 * time.Hour)
		must(t, s.append(lines(handshake("a.test", day, now), finding(day, now)), now))
		must(t, os.Chtimes(s.path(currentFile), now, now))
		if info, err := os.Stat(s.path(findingsFile)); err == nil && info.ModTime().Before(start.Add(time.Hour)) {
			must(t, os.Chtimes(s.path(findingsFile), now, now)) // it was written just now, by the real clock
		}
	}
	for day := range 100 {
		write(day)
		handshakes, findings := numbers(t, s.dir)
		if age := day - handshakes["a.test"][0]; age < min(day, 7) || age > 16 {
			t.Fatalf("day %d: the oldest handshake is %d days old", day, age)
		}
		if age := day - findings["bad.test"][0]; age < min(day, 31) || age > 39 {
			t.Fatalf("day %d: the oldest finding is %d days old", day, age)
		}
	}
	write(200)
	if left := readAll(t, s.dir, time.Time{}); len(left) != 2 {
		t.Errorf("%d records are left after a long pause", len(left))
	}
}

func TestRotationGoesOnWhenFindingsCannotBeSaved(t *testing.T) {
	s, now := store{dir: t.TempDir(), fileLimit: 1, findingsLimit: 1 << 10}, time.Now()
	must(t, os.MkdirAll(filepath.Join(s.path(findingsFile+".new"), "in-the-way"), 0o700))
	for n := range 3 {
		must(t, s.append(lines(finding(n, now)), now))
	}
	wantRecords(t, s.dir, finding(1, now), finding(2, now))
}

func TestWritingGoesOnForAWhileWhenFilesCannotMove(t *testing.T) {
	s, now := store{dir: t.TempDir(), fileLimit: 1 << 10}, time.Now()
	obstacle := filepath.Join(s.path(previousFile), "in-the-way")
	must(t, os.MkdirAll(obstacle, 0o700))
	for n := 0; s.append(lines(finding(n, now)), now) == nil; n++ {
		if n > 100 {
			t.Fatal("the file grows without bound")
		}
	}
	if info, _ := os.Stat(s.path(currentFile)); info.Size() <= s.fileLimit || info.Size() > 2*s.fileLimit {
		t.Errorf("it stopped at %d bytes", info.Size())
	}
	must(t, os.Remove(obstacle))
	must(t, s.append(lines(finding(0, now)), now))
}

const (
	writerDirVariable = "HISTORY_TEST_WRITER_DIR"
	writerRecords     = 400
)

// writerProcess writes numbered findings one by one, rotating often.
func writerProcess(dir, host string) int {
	s := store{dir: dir, fileLimit: 8 << 10, findingsLimit: findingsLimit}
	for n := 1; n <= writerRecords; n++ {
		f := finding(n, time.Now())
		f.Host = host
		if err := s.append(lines(f), time.Now()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return 0
}

func startWriter(t *testing.T, dir, host string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, host)
	cmd.Env, cmd.Stderr = append(os.Environ(), writerDirVariable+"="+dir), os.Stderr
	must(t, cmd.Start())
	return cmd
}

func TestProcessesShareAFolder(t *testing.T) {
	dir := t.TempDir()
	must(t, newStore(dir).append(nil, time.Now()))
	writers := []*exec.Cmd{startWriter(t, dir, "a.test"), startWriter(t, dir, "b.test")}
	lab.Eventually(lab.Within(t, time.Minute), 2*writerRecords, func() (total int) {
		_, findings := numbers(t, dir)
		for host, seen := range findings {
			total += len(seen)
			if seen[0] != 1 || !unbroken(seen) {
				t.Fatalf("a reader lost or repeated records of %s: %v", host, seen)
			}
		}
		return total
	})
	for _, w := range writers {
		must(t, w.Wait())
	}
}

func TestKilledWriterLeavesNoLockAndNoRepeat(t *testing.T) {
	dir := t.TempDir()
	victim := startWriter(t, dir, "killed.test")
	lab.Eventually(t, true, func() bool {
		info, err := os.Stat(filepath.Join(dir, findingsFile))
		return err == nil && info.Size() > 0
	})
	_ = victim.Process.Kill()
	_ = victim.Wait()
	must(t, startWriter(t, dir, "next.test").Wait())
	_, findings := numbers(t, dir)
	killed := findings["killed.test"]
	for i := 1; i < len(killed); i++ {
		if killed[i] <= killed[i-1] {
			t.Fatalf("a record is repeated: %v", killed)
		}
	}
	if len(killed) == 0 || len(findings["next.test"]) != writerRecords {
		t.Errorf("%d records from before the kill, and %d from after", len(killed), len(findings["next.test"]))
	}
}
