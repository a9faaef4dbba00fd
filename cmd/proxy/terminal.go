package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// The exit codes. Beside these, run passes on its command's.
const (
	codeFailure = 1
	codeUsage   = 2
)

// An exitCode is an error that ends the program with that code, and prints nothing.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// An ended is an error that ends the program as its command has ended, and prints nothing.
type ended child.Result

func (e ended) Error() string { return exitCode(e.Code).Error() }

// badUsage is a mistake in the command line, or in what it names.
type badUsage struct{ error }

func (b badUsage) Unwrap() error { return b.error }

// usageError returns an error that ends the program with exit code 2.
func usageError(format string, args ...any) error { return badUsage{fmt.Errorf(format, args...)} }

// messageLimit fits a cause, a remedy and a long path.
const messageLimit = 1024

// say prints one line of the program's own.
func say(w io.Writer, message string) {
	fmt.Fprintln(w, "tlsmedic:", sanitize.Line(message, messageLimit))
}

// shownPath returns a path for a message. A URL or a file's text, given by mistake, may hold a secret.
func shownPath(path string) string {
	if first, _, several := strings.Cut(path, "\n"); several || strings.Contains(first, "-----") {
		return "(text, where a path belongs)"
	}
	return sanitize.HideURLs(path)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// useColor follows https://no-color.org.
func useColor(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColor(w)
}
