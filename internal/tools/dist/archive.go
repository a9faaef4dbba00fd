package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// A tree holds files by their slash-separated paths. It has no owners, times or
// modes, since those of a checkout differ from machine to machine.
type tree map[string]file

type file struct {
	data       []byte
	executable bool
}

func (t tree) under(folder string) tree {
	moved := tree{}
	for name, f := range t {
		moved[folder+"/"+name] = f
	}
	return moved
}

// paths lists the files and their folders, which end in a slash, parents first.
func (t tree) paths() []string {
	var paths []string
	for name := range t {
		var path string
		for part := range strings.SplitAfterSeq(name, "/") {
			path += part
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (t tree) mode(path string) fs.FileMode {
	switch f, isFile := t[path]; {
	case !isFile:
		return fs.ModeDir | 0o755
	case f.executable:
		return 0o755
	default:
		return 0o644
	}
}

func tarGzip(files tree, at time.Time) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, path := range files.paths() {
		data := files[path].data
		// dpkg reads GNU's long names, and not PAX's. The final slash marks a folder.
		err := archive.WriteHeader(&tar.Header{
			Format: tar.FormatGNU, Name: path, Size: int64(len(data)), Mode: int64(files.mode(path).Perm()),
			ModTime: at, Uname: "root", Gname: "root",
		})
		if err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return out.Bytes(), err
}

func zipped(files tree, at time.Time) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, path := range files.paths() {
		header := &zip.FileHeader{Name: path, Method: zip.Deflate, Modified: at}
		header.SetMode(files.mode(path))
		w, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := w.Write(files[path].data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
