package main

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// enableColor asks a console to obey escape sequences, which an old one would print.
func enableColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
