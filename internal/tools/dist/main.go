// Dist writes tlsmedic's release files: an archive for each platform, a .deb
// for each Linux one, and their checksums. The same source, version, time and
// Go release give the same bytes on any machine. Run it with "make dist".
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// earliest is 1980, before which a zip file cannot tell the time.
const earliest = 315532800

// A release is what every package has in common.
type release struct {
	source     string // the module's folder
	version    string
	time       time.Time
	maintainer string
}

func main() {
	version := flag.String("version", "dev", "the version, as from git describe")
	seconds := flag.Int64("time", 0, "the time of every file, in Unix seconds")
	out := flag.String("out", "dist", "the folder to write to")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "what to build for")
	maintainer := flag.String("maintainer", "The tlsmedic project", "the Maintainer field of a .deb")
	flag.Parse()

	r := release{source: ".", version: *version, time: time.Unix(max(*seconds, earliest), 0).UTC(), maintainer: *maintainer}
	if err := r.write(*out, strings.Split(*platforms, ","), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// write puts the packages of each platform in out, and prints their checksums as it goes.
func (r release) write(out string, platforms []string, progress io.Writer) error {
	if !regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]*$`).MatchString(r.version) {
		return errors.New("a version may hold only letters, digits and . + -, as in v1.2.0-rc.1")
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		goos, goarch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("the platform %q is not like linux/amd64", platform)
		}
		packages, err := r.packages(goos, goarch)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		for _, name := range slices.Sorted(maps.Keys(packages)) {
			if err := os.WriteFile(filepath.Join(out, name), packages[name], 0o644); err != nil {
				return err
			}
			line := fmt.Sprintf("%x  %s\n", sha256.Sum256(packages[name]), name)
			sums = append(sums, line...)
			fmt.Fprint(progress, line)
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// packages builds for one platform, and returns the contents of its packages by name.
func (r release) packages(goos, goarch string) (map[string][]byte, error) {
	files, err := r.contents(goos, goarch)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("tlsmedic_%s_%s_%s", strings.TrimPrefix(r.version, "v"), goos, goarch)
	pack, extension := tarGzip, ".tar.gz"
	if goos == "windows" {
		pack, extension = zipped, ".zip"
	}
	packages := map[string][]byte{}
	packages[name+extension], err = pack(files.under(name), r.time)
	if err == nil && goos == "linux" {
		packages[name+".deb"], err = r.deb(files, goarch)
	}
	return packages, err
}
