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

func TestDecodeReadsWhatPowerShellAppended(t *testing.T) {
	if got := Decode([]byte("one\r\r\nt\x00w\x00o\x00\r\x00\n\x00\x1a")); got != "one\ntwo\n" {
		t.Errorf("%q", got)
	}
}

// Text reads the same in every encoding and with every line ending.
func FuzzDecode(f *testing.F) {
	f.Add("user:pässword\nsecond line\n")
	f.Add("# 証明書\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = "a" + text
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00\x1a\ufeff") {
			t.Skip()
		}
		saved := [][]byte{[]byte("\ufeff" + text), []byte(strings.ReplaceAll(text, "\n", "\r\n")), []byte(strings.ReplaceAll(text, "\n", "\r"))}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
				data, _ := unicode.UTF16(order, mark).NewEncoder().Bytes([]byte(text))
				saved = append(saved, data)
			}
		}
		for _, data := range saved {
			if got := Decode(data); got != text {
				t.Errorf("Decode(%q) = %q, want %q", data, got, text)
			}
		}
	})
}
