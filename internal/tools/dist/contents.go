package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// contents returns what an archive holds: the program, its licences, its manual and deploy/.
func (r release) contents(goos, goarch string) (tree, error) {
	files, err := r.documents()
	if err != nil {
		return nil, err
	}
	if files["THIRD_PARTY_LICENSES"], err = r.licences(goos, goarch); err != nil {
		return nil, err
	}
	program := "tlsmedic"
	if goos == "windows" {
		program += ".exe"
	}
	files[program], err = r.compile(goos, goarch)
	return files, err
}

func (r release) documents() (tree, error) {
	source, files := os.DirFS(r.source), tree{}
	for _, root := range []string{"LICENSE", "README.md", "SECURITY.md", "docs", "deploy"} {
		err := fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			// A hidden file may be someone's .env.
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				return err
			}
			data, err := fs.ReadFile(source, name)
			files[name] = file{data: data}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (r release) compile(goos, goarch string) (file, error) {
	dir, err := os.MkdirTemp("", "tlsmedic-dist")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "tlsmedic")
	_, err = r.goTool(goos, goarch, "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -buildid= -X main.version="+r.version, "-o", binary, "./cmd/proxy")
	if err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(binary)
	return file{data: data, executable: true}, err
}

// licences gathers the terms of every module in the program, most of which ask to travel with it.
func (r release) licences(goos, goarch string) (file, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{"\t"}}{{.Dir}}{{end}}{{end}}`
	list, err := r.goTool(goos, goarch, "list", "-deps", "-f", format, "./cmd/proxy")
	if err != nil {
		return file{}, err
	}
	var text bytes.Buffer
	text.WriteString("tlsmedic includes Go's standard library (https://go.dev/LICENSE), and these modules.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(list))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		terms, err := termsIn(os.DirFS(dir))
		if err != nil {
			return file{}, fmt.Errorf("the licence of %s: %w", module, err)
		}
		fmt.Fprintf(&text, "\n==== %s ====\n\n%s", module, terms)
	}
	return file{data: text.Bytes()}, nil
}

func termsIn(module fs.FS) ([]byte, error) {
	var terms []byte
	for _, pattern := range []string{"LICEN[CS]E*", "[Ll]icen[cs]e", "[Ll]icen[cs]e.txt", "[Ll]icen[cs]e.md", "COPY*", "NOTICE*"} {
		names, _ := fs.Glob(module, pattern)
		for _, name := range names {
			text, err := fs.ReadFile(module, name)
			if err != nil {
				return nil, err
			}
			terms = append(terms, text...)
		}
	}
	if terms == nil {
		return nil, fs.ErrNotExist
	}
	return terms, nil
}

// goTool runs the go command without the user's settings that would change its output.
func (r release) goTool(goos, goarch string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = r.source, os.Stderr
	cmd.Env = append(cmd.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}
