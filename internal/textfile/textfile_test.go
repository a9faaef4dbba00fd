package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestReadNamesTheCauseAndNotThePath(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge")
	if err := os.WriteFile(huge, make([]byte, sizeLimit+1), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, huge, filepath.Join(dir, "missing")} {
		if _, err := Read(path); err == nil || strings.Contains(err.Error(), dir) {
			t.Errorf("Read(%s): %v", path, err)
		}
	}
}

func TestDecodeKeepsBytesOfOtherCodePages(t *testing.T) {
	if got := Decode([]byte("# Soci\xe9t\xe9\r\nkey=value")); got != "# Soci\xe9t\xe9\nkey=value" {
		t.Errorf("%q", got)
	}
}

func TestDecodeStrictNamesTheLineAndTheCause(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"Windows-1252":                 {"a:b\r\nci:p\xe4\r\n", "line 2 is not valid UTF-8"},
		"the same, after a mark":       {"\ufeffci:p\xe4", "line 1 is not valid UTF-8"},
		"UTF-16 with no mark":          {"c\x00i\x00:\x00p\x00\xe4\x00", "line 1 holds a zero byte"},
		"UTF-16 added by PowerShell":   {"a:b\r\nc\x00i\x00:\x00p\x00\xe4\x00", "line 2 holds a zero byte"},
		"UTF-16 cut inside a letter":   {"\xff\xfec\x00i", "line 1 is not valid"},
		"UTF-16 with a lone surrogate": {"\xff\xfec\x00\x00\xd8i\x00", "line 1 is not valid"},
	} {
		if text, err := DecodeStrict([]byte(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %q, %v", name, text, err)
		}
	}
}

// Text reads the same in every encoding and with every line ending.
func FuzzDecode(f *testing.F) {
	f.Add("user:pässword\nsecond line\n")
	f.Add("# 証明書\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\r\x00\ufeff") || strings.ContainsRune(text, utf8.RuneError) {
			t.Skip()
		}
		saved := []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			file, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			saved = append(saved, file)
		}
		for _, file := range saved {
			if got, err := DecodeStrict([]byte(file)); got != text || err != nil {
				t.Errorf("DecodeStrict(%q) = %q, %v; want %q", file, got, err, text)
			}
		}
	})
}
