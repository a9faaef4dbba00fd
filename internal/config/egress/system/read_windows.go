package system

import (
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

var (
	getProxyConfig = windows.NewLazySystemDLL("winhttp.dll").NewProc("WinHttpGetIEProxyConfigForCurrentUser")
	globalFree     = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalFree")
)

const internetSettings = `Software\Microsoft\Windows\CurrentVersion\Internet Settings`

// Read returns the user's settings for the active connection, which may be a VPN's. If
// that has none, it returns the registry's, which scripts write and Python obeys.
func Read() Settings {
	if active := readActive(); active.PAC+active.HTTPS+active.HTTP != "" {
		return active
	}
	return readRegistry()
}

func readRegistry() Settings {
	key, err := registry.OpenKey(registry.CURRENT_USER, internetSettings, registry.QUERY_VALUE)
	if err != nil {
		return Settings{}
	}
	defer key.Close()
	text := func(name string) string {
		value, _, _ := key.GetStringValue(name) // A missing one is empty.
		return value
	}
	if enabled, _, _ := key.GetIntegerValue("ProxyEnable"); enabled == 0 {
		return fromWindows(text("AutoConfigURL"), "", "")
	}
	return fromWindows(text("AutoConfigURL"), text("ProxyServer"), text("ProxyOverride"))
}

func readActive() Settings {
	// WINHTTP_CURRENT_USER_IE_PROXY_CONFIG
	var config struct {
		autoDetect              int32
		pacURL, proxies, bypass *uint16
	}
	if getProxyConfig.Find() != nil {
		return Settings{}
	}
	// It fails for an account that has no settings, such as a service's.
	if ok, _, _ := getProxyConfig.Call(uintptr(unsafe.Pointer(&config))); ok == 0 {
		return Settings{}
	}
	return fromWindows(take(config.pacURL), take(config.proxies), take(config.bypass))
}

// take frees a string that WinHTTP allocated, and returns its text.
func take(text *uint16) string {
	copied := windows.UTF16PtrToString(text)
	_, _, _ = globalFree.Call(uintptr(unsafe.Pointer(text)))
	return copied
}
