package system

import (
	"encoding/binary"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func TestRead(t *testing.T) {
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() != nil {
		t.Skip("it changes the user's proxy settings, so it runs only under Wine")
	}
	key, _, err := registry.CreateKey(registry.CURRENT_USER, `Software\Microsoft\Windows\CurrentVersion\Internet Settings\Connections`, registry.ALL_ACCESS)
	if err != nil {
		t.Fatal(err)
	}
	defer key.Close()

	// The value is a version, a counter, flags, and three counted strings.
	const value, version, useProxy, usePAC = "DefaultConnectionSettings", 0x46, 2, 4
	settings := []byte{version, 0, 0, 0, 1, 0, 0, 0, 1 | useProxy | usePAC, 0, 0, 0}
	for _, text := range []string{"https=127.0.0.1:1", "*.corp.test;<local>", "http://127.0.0.1:1/a.pac"} {
		settings = append(binary.LittleEndian.AppendUint32(settings, uint32(len(text))), text...)
	}
	if err := key.SetBinaryValue(value, append(settings, make([]byte, 32)...)); err != nil {
		t.Fatal(err)
	}
	got := Read()
	_ = key.DeleteValue(value) // at once, since other packages' tests share this registry
	want := Settings{PAC: "http://127.0.0.1:1/a.pac", HTTPS: "127.0.0.1:1", Exceptions: Exceptions{"*.corp.test", "<local>"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
