package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// mergeReports adds the reports that saw anything from since onwards. It tells warnings of those that it has met before.
func mergeReports(collector *report.Collector, typed []string, since time.Time, warnings io.Writer) error {
	paths, err := findReports(typed)
	if err != nil {
		return err
	}
	skipped := 0
	for _, path := range paths {
		r, err := readReport(path)
		if err != nil {
			// A file that was named must be a report. One in a folder need not be, unless none is.
			if skipped++; skipped == len(paths) || slices.Contains(typed, path) {
				return err
			}
			say(warnings, "left out "+err.Error())
			continue
		}
		if r.Last.Before(since) {
			continue
		}
		switch err := collector.Merge(r); {
		case errors.Is(err, report.ErrRepeated):
			say(warnings, shownPath(path)+" is left out: "+err.Error())
		case err != nil:
			return usageError("%s: %w; give the reports that it was merged from", shownPath(path), err)
		}
	}
	return nil
}

// findReports opens up folders, and the patterns that a Windows shell leaves to the program.
func findReports(typed []string) (paths []string, err error) {
	for _, pattern := range typed {
		matches, _ := filepath.Glob(pattern) // A bad pattern is taken for a name.
		if _, err := os.Lstat(pattern); err == nil || len(matches) == 0 {
			matches = []string{pattern}
		}
		for _, path := range matches {
			found, err := reportsAt(path)
			if err != nil {
				return nil, usageError("%s: %w", shownPath(path), textfile.Cause(err))
			}
			paths = append(paths, found...)
		}
	}
	return paths, nil
}

func reportsAt(root string) (paths []string, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, nil
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.EqualFold(filepath.Ext(path), ".json") {
			paths = append(paths, filepath.Join(root, path))
		}
		return err
	})
	if err == nil && len(paths) == 0 {
		err = errors.New("no .json file is in this folder")
	}
	return paths, err
}
