package egress

import (
	"encoding/binary"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func needWine(t *testing.T) {
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() != nil {
		t.Skip("it changes the system's proxy settings, so it runs only under Wine")
	}
}

func openUnderWine(t *testing.T, path string) registry.Key {
	needWine(t)
	key, _, err := registry.CreateKey(registry.CURRENT_USER, path, registry.ALL_ACCESS)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { key.Close() })
	return key
}

func TestReadRegistry(t *testing.T) {
	key := openUnderWine(t, internetSettings)
	_ = key.SetStringValue("ProxyServer", "127.0.0.1:1")
	off := ReadSystem()
	_ = key.SetDWordValue("ProxyEnable", 1)
	on := ReadSystem()
	_, _ = key.DeleteValue("ProxyServer"), key.SetDWordValue("ProxyEnable", 0)
	if off.HTTPS != "" || on.HTTPS != "127.0.0.1:1" {
		t.Errorf("switched off %+v, and on %+v", off, on)
	}
}

func TestReadActiveConnection(t *testing.T) {
	key := openUnderWine(t, internetSettings+`\Connections`)
	// The value is a version, a counter, flags, and three counted strings.
	const value, version, useProxy, usePAC = "DefaultConnectionSettings", 0x46, 2, 4
	settings := []byte{version, 0, 0, 0, 1, 0, 0, 0, 1 | useProxy | usePAC, 0, 0, 0}
	for _, text := range []string{"https=127.0.0.1:1", "*.corp.test;<local>", "http://127.0.0.1:1/a.pac"} {
		settings = append(binary.LittleEndian.AppendUint32(settings, uint32(len(text))), text...)
	}
	if err := key.SetBinaryValue(value, append(settings, make([]byte, 32)...)); err != nil {
		t.Fatal(err)
	}
	got := ReadSystem()
	_ = key.DeleteValue(value) // at once, since other packages' tests share this registry
	want := System{PAC: "http://127.0.0.1:1/a.pac", HTTPS: "127.0.0.1:1", Exceptions: Exceptions{"*.corp.test", "<local>"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadMachine(t *testing.T) {
	needWine(t)
	const noProxy, namedProxy = 1, 3
	set := func(accessType uintptr, proxies, bypass *uint16) {
		info := struct {
			accessType      uintptr
			proxies, bypass *uint16
		}{accessType, proxies, bypass}
		if ok, _, err := winHTTP.NewProc("WinHttpSetDefaultProxyConfiguration").Call(uintptr(unsafe.Pointer(&info))); ok == 0 {
			t.Fatal(err)
		}
	}
	set(namedProxy, windows.StringToUTF16Ptr("127.0.0.1:1"), windows.StringToUTF16Ptr("*.corp.test"))
	got := ReadSystem()
	set(noProxy, nil, nil) // at once, since other packages' tests share this registry
	if diff := cmp.Diff(System{HTTPS: "127.0.0.1:1", HTTP: "127.0.0.1:1", Exceptions: Exceptions{"*.corp.test"}}, got); diff != "" {
		t.Error(diff)
	}
}
