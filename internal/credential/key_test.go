package credential

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestStartingAtOnceMakesOneKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	keys := make([][]byte, 12)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() { keys[i], _ = LoadKey(dir, "") })
	}
	group.Wait()
	for _, key := range keys {
		if len(key) != keySize || !bytes.Equal(key, keys[0]) {
			t.Fatal("one starter has no key, or another")
		}
	}
	if info, err := os.Stat(filepath.Join(dir, keyFile)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	if other, _ := LoadKey(t.TempDir(), " "); KeyID(other) == KeyID(keys[0]) || KeyID(other) == "" {
		t.Error("another folder should have another key")
	}
}

func TestVariableWinsAndTouchesNoFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	for _, value := range []string{"phrase", " phrase\r\n"} {
		key, err := LoadKey(dir, value)
		if got := hex.EncodeToString(key); err != nil || got != "c00062f7ec9c80e2e77abc65b046049364054299a26cba17c81067b4d37552a2" {
			t.Errorf("%q: %s, %v", value, got, err)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the state folder was made")
	}
}

func TestKeyIsNeverReplaced(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 2}`:                "newer",
		`{"version": 1, "key": "AAAA"}`: "damaged",
		"":                              "damaged",
	} {
		path := filepath.Join(t.TempDir(), keyFile)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := LoadKey(filepath.Dir(path), "")
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != content {
			t.Errorf("%q: %v, and the file holds %q", content, err, after)
		}
	}
}

// Reports from different releases are compared, so these values are part of the format.
// They come from "openssl dgst -sha256 -hmac".
func TestVersion1GivesTheSameFingerprints(t *testing.T) {
	key, err := LoadKey("testdata/v1", "")
	if err != nil {
		t.Fatal(err)
	}
	if id, got := KeyID(key), fingerprint(key, "bearer", "sample"); id != "afd121ff16cc" || got != "a9a4546a2e6f" {
		t.Errorf("key ID %s, fingerprint %s", id, got)
	}
	if KeyID(nil) != "" {
		t.Error("no key has an ID")
	}
}
