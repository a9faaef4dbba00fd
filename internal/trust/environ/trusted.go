package environ

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

// Trusted returns the roots that the user has given to any client, by a variable
// or in its settings. What cannot be read is left out, as no client could read it either.
func (e Env) Trusted() trust.Roots {
	paths := slices.DeleteFunc(filepath.SplitList(e.Get("SSL_CERT_DIR")), isSystemFolder)
	for _, variable := range trustVariables() {
		for _, name := range e.spellings(variable.name) {
			paths = append(paths, e.Get(name))
		}
	}
	for _, setting := range trustSettings() {
		for _, file := range append(setting.files, e.Get(setting.variable)) {
			if data, err := readRegular(e.expandHome(file)); err == nil {
				paths = append(paths, valuesOf(setting.key, textfile.Decode(data))...)
			}
		}
	}

	var roots trust.Roots
	read := make(map[string]bool)
	for _, path := range paths {
		if !read[path] {
			read[path], roots = true, append(roots, readRoots(e.expandHome(path))...)
		}
	}
	return roots
}

// isSystemFolder spots a folder whose hundreds of files repeat the system's bundle.
// SSL_CERT_DIR stays set, so whoever read it, the proxy included, still does.
func isSystemFolder(path string) bool {
	return !platformVerifies && filepath.Clean(path) == "/etc/ssl/certs"
}

// readRoots reads a file, or each file of a folder.
func readRoots(path string) trust.Roots {
	files := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	var roots trust.Roots
	for _, file := range files {
		if data, err := readRegular(file); err == nil {
			found, _ := trust.Parse(data)
			roots = append(roots, found...)
		}
	}
	return roots
}

// readRegular leaves a pipe alone, since reading it would take its bytes from the client.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, os.ErrNotExist
	}
	return textfile.Read(path)
}

// valuesOf finds the "key = value" lines of a settings file. The key is in lower case, with no "_" or "-".
func valuesOf(key, settings string) []string {
	var values []string
	for line := range strings.Lines(settings) {
		name, value, ok := strings.Cut(line, "=")
		if ok && strings.EqualFold(strings.Join(strings.FieldsFunc(name, isFiller), ""), key) {
			values = append(values, strings.Trim(value, " \t\n\"'"))
		}
	}
	return values
}

func isFiller(r rune) bool { return strings.ContainsRune(" \t_-", r) }

func (e Env) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && e.home() != "" {
		return filepath.Join(e.home(), rest)
	}
	return path
}
