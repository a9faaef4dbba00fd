package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func sample() (release, tree) {
	return release{version: "v1.2.3", time: time.Unix(1800000000, 0).UTC(), maintainer: "nobody"}, tree{
		"tlsmedic":                             {data: []byte("program"), executable: true},
		"LICENSE":                              {data: []byte("terms")},
		"deploy/systemd/tlsmedic.service":      {data: []byte("system")},
		"deploy/systemd/user/tlsmedic.service": {data: []byte("user")},
	}
}

// A listing maps each path of an archive to its mode and content.
type listing map[string]string

func listTar(t *testing.T, data []byte) listing {
	t.Helper()
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	archive, list := tar.NewReader(plain), listing{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return list
		} else if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(archive)
		list[header.Name] = fmt.Sprintf("%v %s", header.FileInfo().Mode(), content)
	}
}

func listZip(t *testing.T, data []byte) listing {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	list := listing{}
	for _, f := range archive.File {
		content, _ := fs.ReadFile(archive, f.Name)
		list[f.Name] = fmt.Sprintf("%v %s", f.Mode(), content)
	}
	return list
}

func TestArchivesAreWholeAndReproducible(t *testing.T) {
	r, files := sample()
	want := listing{
		"top/":                                "drwxr-xr-x ",
		"top/tlsmedic":                        "-rwxr-xr-x program",
		"top/LICENSE":                         "-rw-r--r-- terms",
		"top/deploy/":                         "drwxr-xr-x ",
		"top/deploy/systemd/":                 "drwxr-xr-x ",
		"top/deploy/systemd/tlsmedic.service": "-rw-r--r-- system",
		"top/deploy/systemd/user/":            "drwxr-xr-x ",
		"top/deploy/systemd/user/tlsmedic.service": "-rw-r--r-- user",
	}
	for name, format := range map[string]struct {
		pack func(tree, time.Time) ([]byte, error)
		list func(*testing.T, []byte) listing
	}{"tar": {tarGzip, listTar}, "zip": {zipped, listZip}} {
		first, err := format.pack(files.under("top"), r.time)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, format.list(t, first)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		for range 10 {
			if again, _ := format.pack(files.under("top"), r.time); !bytes.Equal(first, again) {
				t.Fatalf("%s: the same files gave other bytes", name)
			}
		}
	}
}

func TestDeb(t *testing.T) {
	r, files := sample()
	deb, err := r.deb(files, "arm64")
	if err != nil {
		t.Fatal(err)
	}
	var members [][]byte
	for rest := bytes.TrimPrefix(deb, []byte("!<arch>\n")); len(rest) > 0; {
		size, _ := strconv.Atoi(strings.TrimSpace(string(rest[48:58])))
		members, rest = append(members, rest[60:60+size]), rest[60+size+size%2:]
	}
	if len(members) != 3 || string(members[0]) != "2.0\n" {
		t.Fatalf("%d members, the first %q", len(members), members[0])
	}
	if got := listTar(t, members[1])["./control"]; !strings.Contains(got, "Version: 1.2.3\nArchitecture: arm64\n") {
		t.Errorf("control: %s", got)
	}
	installed := listTar(t, members[2])
	for path, want := range (listing{
		"./usr/bin/tlsmedic":                        "-rwxr-xr-x program",
		"./usr/lib/systemd/system/tlsmedic.service": "-rw-r--r-- system",
		"./usr/lib/systemd/user/tlsmedic.service":   "-rw-r--r-- user",
		"./usr/share/doc/tlsmedic/copyright":        "-rw-r--r-- terms",
		"./usr/share/doc/tlsmedic/tlsmedic":         "",
	}) {
		if installed[path] != want {
			t.Errorf("%s: %q, want %q", path, installed[path], want)
		}
	}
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
		if got := debVersion(described); got != want {
			t.Errorf("debVersion(%q) = %q, want %q", described, got, want)
		}
	}
}

func TestAModuleNeedsALicence(t *testing.T) {
	terms, err := termsIn(fstest.MapFS{"LICENSE.txt": {Data: []byte("a")}, "NOTICE": {Data: []byte("b")}, "go.mod": {Data: []byte("c")}})
	if string(terms) != "ab" || err != nil {
		t.Errorf("%q, %v", terms, err)
	}
	if _, err := termsIn(fstest.MapFS{"go.mod": {}}); err == nil {
		t.Error("a module with no licence passed")
	}
}

func TestEveryDependencyHasALicence(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	licences, err := release{source: "../../.."}.licences(runtime.GOOS, runtime.GOARCH)
	if err != nil || !bytes.Contains(licences.data, []byte("==== github.com/miekg/dns v")) {
		t.Errorf("%.200s, %v", licences.data, err)
	}
}

func TestHiddenFilesStayBehind(t *testing.T) {
	source := t.TempDir()
	checkout := fstest.MapFS{"LICENSE": {}, "README.md": {}, "SECURITY.md": {}, "docs/a.md": {}, "deploy/compose/.env": {}, "go.mod": {}}
	if err := os.CopyFS(source, checkout); err != nil {
		t.Fatal(err)
	}
	files, err := release{source: source}.documents()
	if diff := cmp.Diff([]string{"LICENSE", "README.md", "SECURITY.md", "docs/", "docs/a.md"}, files.paths()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, c := range map[string]struct{ version, platform string }{
		"a version may": {"release/1 x", "linux/amd64"},
		"not like":      {"v1", "linux"},
	} {
		err := release{version: c.version}.write(t.TempDir(), []string{c.platform}, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
