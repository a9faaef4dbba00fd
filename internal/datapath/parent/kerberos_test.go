//go:build !windows

package parent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPrincipal(t *testing.T) {
	for user, want := range map[string]string{"ann": "ann@HOME.TEST", `CORP\ann`: "ann@HOME.TEST", "ann@corp.test": "ann@CORP.TEST"} {
		if name, realm := principal(user, "HOME.TEST"); name+"@"+realm != want {
			t.Errorf("%s is %s@%s", user, name, realm)
		}
	}
}

func TestCachePath(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "primary"), []byte("tkt7\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"/a": "/a", "FILE:/a": "/a", "DIR::/d/tkt1": "/d/tkt1", "DIR:" + dir: dir + "/tkt7", "DIR:/none": "/none/tkt"} {
		if got, err := cachePath(name); got != want {
			t.Errorf("%s is %s, %v", name, got, err)
		}
	}
	if _, err := cachePath("KEYRING:persistent:0"); err == nil || !strings.Contains(err.Error(), "type KEYRING") {
		t.Error(err)
	}
}

func TestCacheThatIsCutShortIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tickets")
	t.Setenv("KRB5_CONFIG", os.DevNull)
	t.Setenv("KRB5CCNAME", path)
	for _, data := range []string{"", "\x05", "\x05\x04\x00\x0c\x00\x01", "not a cache"} {
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := (&Identity{Host: "proxy.test"}).Start(t.Context(), Negotiate); err == nil || !strings.Contains(err.Error(), "ticket cache") {
			t.Errorf("%q: %v", data, err)
		}
	}
}
