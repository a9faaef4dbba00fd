package link

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestCreateMakesAKeyOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "link.key")
	file := &Keyring{Read: KeyFile(path)}
	if made, err := CreateKeyFile(path); !made || err != nil || file.Check() != nil {
		t.Fatalf("%v, %v, %v", made, err, file.Check())
	}
	first, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); !regexp.MustCompile(`^[0-9a-f]{64}\n$`).Match(first) || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%q with mode %v", first, info.Mode())
	}
	made, err := CreateKeyFile(path)
	if second, _ := os.ReadFile(path); made || err != nil || string(second) != string(first) {
		t.Errorf("the second time: %v, %v", made, err)
	}
}

// The name stands for all that is derived. If it changes, ends of different releases no longer meet.
func TestKeyAsEditorsSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(oldKey + "\r\n")
	for _, text := range []string{oldKey, utf16, "\ufeff" + strings.ToUpper(oldKey) + " \r\n", "# June\n\n " + oldKey + " # ours\n"} {
		if keys, err := parseKeys([]byte(text)); err != nil || len(keys) != 1 || keys[0].name != "68950f4a2d6e7893" {
			t.Errorf("%q: %d keys, %v", text, len(keys), err)
		}
	}
}

func TestBadKeyFileIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                                    "no key",
		oldKey + "\n" + oldKey[2:]:              "line 2 is not a key of 64 hex digits",
		"SECRET":                                "line 1",
		strings.Repeat(oldKey+"\n", keyLimit+1): "more than 8",
	} {
		if err := new(keyText).ring(text).Check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}

func FuzzKeyFile(f *testing.F) {
	f.Add(oldKey + "\r\n# old\r\n" + newerKey)
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := parseKeys([]byte(text))
		if (err == nil) != (len(keys) > 0) || len(keys) > 0 && len(clientTLS(keys).ServerName) > 253 {
			t.Errorf("%d keys, %v", len(keys), err)
		}
	})
}
