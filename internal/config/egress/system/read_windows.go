package system

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getProxyConfig = windows.NewLazySystemDLL("winhttp.dll").NewProc("WinHttpGetIEProxyConfigForCurrentUser")
	globalFree     = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalFree")
)

// Read returns the user's settings for the active connection, which may be a VPN's.
func Read() Settings {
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
