// Package textfile reads small files of settings.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
		return cause{withPath.Err}
	}
	return err
}

// A cause is a system's error as a clause. Windows words its own as whole sentences.
type cause struct{ error }

func (c cause) Unwrap() error { return c.error }

func (c cause) Error() string {
	if errors.Is(c.error, fs.ErrNotExist) {
		return "no such file or directory"
	}
	return strings.TrimSuffix(c.error.Error(), ".")
}

// Decode returns data as text, with "\n" for every line ending. A byte order
// mark selects UTF-8 or UTF-16. Bytes that are not UTF-8 pass unchanged, which
// suits a file of ASCII settings whose comments may be in any code page.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad UTF-16 becomes U+FFFD, not an error
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
}

// DecodeStrict is [Decode] for a file in which every character counts, such as
// one with a password. Its error names the first line that is not valid text.
func DecodeStrict(data []byte) (string, error) {
	text := Decode(data)
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.ContainsRune(line, 0):
			return "", fmt.Errorf("line %d holds a zero byte, as UTF-16 with no byte order mark does; save the file as UTF-8", i+1)
		case strings.ContainsRune(line, utf8.RuneError):
			return "", fmt.Errorf("line %d is not valid UTF-8 or UTF-16; save the file as UTF-8", i+1)
		}
	}
	return text, nil
}
