// Package textfile reads small files of settings, however an editor saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// sizeLimit is many times the largest CA bundle, and stops a wrong path such as /dev/zero from filling memory.
const sizeLimit = 16 << 20

// Read returns the bytes of a file. Its errors leave the path to the caller.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Cause(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, sizeLimit+1))
	if len(data) > sizeLimit {
		return nil, fmt.Errorf("it is larger than %d MiB", sizeLimit>>20)
	}
	return data, Cause(err)
}

// Cause strips the operation and the path from a file error.
func Cause(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return withPath.Err
	}
	return err
}

// Decode returns UTF-8 or UTF-16 text as UTF-8, with no byte order mark and with "\n" for every line ending.
func Decode(data []byte) string {
	if order, ok := utf16Order(data); ok {
		if decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	text := string(data)
	// Joining files leaves marks in the middle too, or DOS's Ctrl-Z. The NULs are
	// from PowerShell's ">>", which adds UTF-16 to a file that is not.
	for _, litter := range []string{"\ufeff", "\x1a", "\x00"} {
		text = strings.ReplaceAll(text, litter, "")
	}
	for _, ending := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, ending, "\n")
	}
	return text
}

// utf16Order knows UTF-16 by its mark, or by the zero byte of a first character that is ASCII.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.BigEndian, false
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, bytes.HasPrefix(data, []byte{0xfe, 0xff}) || data[0] == 0 && data[1] != 0
}
