package main

import (
	"crypto/md5"
	"fmt"
	"regexp"
	"strings"
)

const control = `Package: tlsmedic
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Recommends: ca-certificates
Section: net
Priority: optional
Homepage: https://github.com/tlsmedic/tlsmedic
Description: HTTPS proxy that diagnoses and heals TLS faults
 It records every TLS handshake by host, names what went wrong in one
 sentence, and heals what can be healed safely. The package holds systemd
 units, and starts nothing.
`

// deb makes a Debian package of an archive's files. Go and Debian agree on the names amd64 and arm64.
func (r release) deb(files tree, arch string) ([]byte, error) {
	installed := debLayout(files)
	var sums []byte
	var kibibytes int
	for _, path := range installed.paths() {
		if f, isFile := installed[path]; isFile {
			sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), path)
			kibibytes += len(f.data)/1024 + 1
		}
	}
	about, err := tarGzip(tree{
		"control": {data: fmt.Appendf(nil, control, debVersion(r.version), arch, r.maintainer, kibibytes)},
		"md5sums": {data: sums},
	}.under("."), r.time)
	if err != nil {
		return nil, err
	}
	data, err := tarGzip(installed.under("."), r.time)
	if err != nil {
		return nil, err
	}
	// An ar archive of three members, in this order: see deb(5).
	deb := r.appendMember([]byte("!<arch>\n"), "debian-binary", []byte("2.0\n"))
	deb = r.appendMember(deb, "control.tar.gz", about)
	return r.appendMember(deb, "data.tar.gz", data), nil
}

func debLayout(files tree) tree {
	const docs = "usr/share/doc/tlsmedic"
	installed := files.under(docs)
	delete(installed, docs+"/tlsmedic")
	installed["usr/bin/tlsmedic"] = files["tlsmedic"]
	installed["usr/lib/systemd/system/tlsmedic.service"] = files["deploy/systemd/tlsmedic.service"]
	installed["usr/lib/systemd/user/tlsmedic.service"] = files["deploy/systemd/user/tlsmedic.service"]
	installed[docs+"/copyright"] = files["LICENSE"]
	return installed
}

func (r release) appendMember(archive []byte, name string, data []byte) []byte {
	archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8s%-10d`\n", name, r.time.Unix(), 0, 0, "100644", len(data))
	archive = append(archive, data...)
	if len(data)%2 == 1 {
		archive = append(archive, '\n')
	}
	return archive
}

// debVersion respells what "git describe" prints so that dpkg sorts it as git
// would: a pre-release before its release, later commits after it, and a commit
// with no tag before them all.
func debVersion(version string) string {
	parts := regexp.MustCompile(`^v?(\d+(?:\.\d+)+)(-[A-Za-z].*?)??(-\d+-g[0-9a-f]+)?(-dirty)?$`).FindStringSubmatch(version)
	if parts == nil {
		return "0~" + strings.ReplaceAll(version, "-", ".")
	}
	number, preRelease, later := parts[1], strings.Replace(parts[2], "-", "~", 1), strings.Replace(parts[3]+parts[4], "-", "+", 1)
	return strings.ReplaceAll(number+preRelease+later, "-", ".")
}
