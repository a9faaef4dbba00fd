package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"unicode/utf16"
	"unsafe"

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

var wideCharToMultiByte = windows.NewLazySystemDLL("kernel32.dll").NewProc("WideCharToMultiByte")

// inConsoleCodePage encodes text as cmd.exe reads a program's output. It fails if that would change a character.
func inConsoleCodePage(text string) (string, error) {
	page, _ := windows.GetConsoleOutputCP() // With no console it is 0, the system's code page.
	wide := utf16.Encode([]rune(text + "\x00"))
	encoded, decoded := make([]byte, 4*len(wide)), make([]uint16, len(wide))
	size, _, _ := wideCharToMultiByte.Call(uintptr(page), 0, uintptr(unsafe.Pointer(&wide[0])), uintptr(len(wide)), uintptr(unsafe.Pointer(&encoded[0])), uintptr(len(encoded)), 0, 0)
	_, err := windows.MultiByteToWideChar(page, 0, &encoded[0], int32(size), &decoded[0], int32(len(decoded)))
	if err != nil || !slices.Equal(decoded, wide) {
		return "", errors.New(`a value has a character that the console's code page lacks; run "chcp 65001" first`)
	}
	return string(encoded[:size-1]), nil
}
