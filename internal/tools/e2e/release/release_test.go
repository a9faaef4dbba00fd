// Package release tests "make dist" on a stand-in for the product, which compiles in a moment.
package release

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// documents are what each package holds of the stand-in.
var documents = []string{
	"LICENSE", "README.md", "SECURITY.md", "docs/a.md",
	"deploy/compose/compose.yaml", "deploy/systemd/tlsmedic.service", "deploy/systemd/user/tlsmedic.service",
}

// checkout returns a stand-in whose files have that mode and time. Each document holds its own name.
func checkout(t *testing.T, mode fs.FileMode, modified time.Time) string {
	files := map[string]string{
		"go.mod":              "module stand.test/in\n\ngo 1.26\n\nrequire lib.test/lib v1.0.0\n\nreplace lib.test/lib => ./lib\n",
		"cmd/proxy/main.go":   "package main\n\nimport _ \"lib.test/lib\"\n\nvar version string\n\nfunc main() { println(version) }\n",
		"lib/go.mod":          "module lib.test/lib\n",
		"lib/lib.go":          "package lib\n",
		"lib/LICENSE.txt":     "terms\n",
		"lib/NOTICE":          "notice\n",
		"deploy/compose/.env": "SECRET",
		"docs/.a.md.swp":      "SECRET",
	}
	for _, name := range documents {
		files[name] = name
	}
	for _, name := range []string{"Makefile", ".goreleaser.yaml", "internal/tools/licences.sh"} {
		files[name] = string(must(os.ReadFile(filepath.Join(must(e2e.Root()), name))))
	}
	// Each platform costs a compilation of the runtime, and these two cover all formats.
	files[".goreleaser.yaml"] = regexp.MustCompile(`targets: .*`).ReplaceAllString(files[".goreleaser.yaml"], "targets: [linux_amd64_v1, windows_amd64_v1]")

	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), mode), os.Chtimes(path, modified, modified)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func try(t *testing.T, dir, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(e2e.Tool(t, program), args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	out, err := try(t, dir, program, args...)
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return out
}

// wantFiles fails unless tree holds just the program and texts, all from the release's time and open to everyone.
func wantFiles(t *testing.T, tree fs.FS, program string, texts map[string]string) {
	t.Helper()
	var names []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		names = append(names, name)
		info, mode := must(entry.Info()), fs.FileMode(0o644)
		if name == program {
			mode = 0o755
		} else if got := string(must(fs.ReadFile(tree, name))); got != texts[name] {
			t.Errorf("%s holds %q, want %q", name, got, texts[name])
		}
		if info.Mode() != mode || info.ModTime().Unix() != releaseTime {
			t.Errorf("%s: %v, %v", name, info.Mode(), info.ModTime())
		}
		return nil
	})
	want := append(slices.Collect(maps.Keys(texts)), program)
	slices.Sort(want)
	if slices.Sort(names); err != nil || !slices.Equal(names, want) {
		t.Errorf("%v, want %v: %v", names, want, err)
	}
}

func textsIn(folder string) map[string]string {
	texts := map[string]string{
		folder + "/THIRD_PARTY_LICENSES": "tlsmedic includes Go's standard library (https://go.dev/LICENSE), and these modules.\n\n==== lib.test/lib v1.0.0 ====\n\nterms\nnotice\n",
	}
	for _, name := range documents {
		texts[folder+"/"+name] = name
	}
	return texts
}

const releaseTime = 1700000000

func TestPackagesAreWholeAndReproducible(t *testing.T) {
	e2e.Tool(t, "goreleaser")
	build := func(dir, zone string) string {
		t.Setenv("TZ", zone)
		run(t, dir, "make", "dist", "VERSION=v1.2.3-4-gabc1234", fmt.Sprint("SOURCE_DATE_EPOCH=", releaseTime))
		return string(must(os.ReadFile(filepath.Join(dir, "dist", "SHA256SUMS"))))
	}
	dir := checkout(t, 0o600, time.Now())
	sums, dist := build(dir, "Asia/Tokyo"), filepath.Join(dir, "dist")
	if again := build(checkout(t, 0o755, time.Now().Add(-time.Hour)), "UTC"); again != sums {
		t.Errorf("one checkout gave\n%sand another\n%s", sums, again)
	}

	const linux, windows = "tlsmedic_1.2.3-4-gabc1234_linux_amd64", "tlsmedic_1.2.3-4-gabc1234_windows_amd64"
	want := ""
	for _, name := range []string{linux + ".deb", linux + ".tar.gz", windows + ".zip"} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile(filepath.Join(dist, name)))), name)
	}
	if sums != want {
		t.Errorf("SHA256SUMS holds\n%swant\n%s", sums, want)
	}

	t.Run("tar", func(t *testing.T) {
		into := t.TempDir()
		run(t, dist, "tar", "-xpzf", linux+".tar.gz", "-C", into)
		wantFiles(t, os.DirFS(into), linux+"/tlsmedic", textsIn(linux))
		if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
			if got := run(t, into, filepath.Join(into, linux, "tlsmedic")); got != "v1.2.3-4-gabc1234\n" {
				t.Errorf("its version is %q", got)
			}
		}
	})
	t.Run("zip", func(t *testing.T) {
		archive := must(zip.OpenReader(filepath.Join(dist, windows+".zip")))
		defer archive.Close()
		wantFiles(t, archive, windows+"/tlsmedic.exe", textsIn(windows))
	})
	t.Run("deb", func(t *testing.T) {
		into, texts := t.TempDir(), textsIn("usr/share/doc/tlsmedic")
		texts["usr/share/doc/tlsmedic/copyright"] = "LICENSE"
		texts["usr/lib/systemd/system/tlsmedic.service"] = "deploy/systemd/tlsmedic.service"
		texts["usr/lib/systemd/user/tlsmedic.service"] = "deploy/systemd/user/tlsmedic.service"
		run(t, dist, "dpkg-deb", "--extract", linux+".deb", into)
		wantFiles(t, os.DirFS(into), "usr/bin/tlsmedic", texts)
		if got := run(t, dist, "dpkg-deb", "--field", linux+".deb", "Package", "Version", "Architecture"); got != "Package: tlsmedic\nVersion: 1.2.3+4.gabc1234\nArchitecture: amd64\n" {
			t.Error(got)
		}
	})
}

func TestDebVersion(t *testing.T) {
	for described, want := range map[string]string{
		"v1.2.3":                  "1.2.3",
		"1.2":                     "1.2",
		"v1.2.3-rc.1":             "1.2.3~rc.1",
		"v1.2.3-dirty":            "1.2.3+dirty",
		"v1.2.3-4-gabc1234":       "1.2.3+4.gabc1234",
		"v1.2.3-rc.1-4-gab-dirty": "1.2.3~rc.1+4.gab.dirty",
		"9f26eb7-dirty":           "0~9f26eb7.dirty",
		"1234567":                 "0~1234567",
		"dev":                     "0~dev",
	} {
		if got := run(t, must(e2e.Root()), "make", "-n", "dist", "VERSION="+described); !strings.Contains(got, "DEB_VERSION='"+want+"'") {
			t.Errorf("%s, want %s:\n%s", described, want, got)
		}
	}
}

func TestBadVersionIsNamed(t *testing.T) {
	if out, err := try(t, checkout(t, 0o600, time.Now()), "make", "dist", "VERSION=release/1 x"); err == nil || !strings.Contains(out, "a version may") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestModuleNeedsALicence(t *testing.T) {
	dir := checkout(t, 0o600, time.Now())
	run(t, dir, "rm", "lib/LICENSE.txt", "lib/NOTICE")
	if out, err := try(t, dir, "sh", "internal/tools/licences.sh", "linux", "amd64", "out"); err == nil || !strings.Contains(out, "lib.test/lib has no licence") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestEveryDependencyHasALicence(t *testing.T) {
	into := t.TempDir()
	run(t, must(e2e.Root()), "sh", "internal/tools/licences.sh", runtime.GOOS, runtime.GOARCH, into)
	if got := string(must(os.ReadFile(filepath.Join(into, "THIRD_PARTY_LICENSES")))); !strings.Contains(got, "==== github.com/miekg/dns v") {
		t.Errorf("%.200s", got)
	}
}
