package egress

import (
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

var (
	winHTTP         = windows.NewLazySystemDLL("winhttp.dll")
	getProxyConfig  = winHTTP.NewProc("WinHttpGetIEProxyConfigForCurrentUser")
	getMachineProxy = winHTTP.NewProc("WinHttpGetDefaultProxyConfiguration")
	globalFree      = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalFree")
)

const internetSettings = `Software\Microsoft\Windows\CurrentVersion\Internet Settings`

// ReadSystem returns the first settings that name a proxy.
func ReadSystem() System {
	for _, read := range []func() System{readActive, readRegistry, readMachine} {
		if settings := read(); settings.PAC+settings.HTTPS+settings.HTTP != "" {
			return settings
		}
	}
	return System{}
}

// readRegistry returns the user's settings as scripts write them and Python obeys them.
func readRegistry() System {
	key, err := registry.OpenKey(registry.CURRENT_USER, internetSettings, registry.QUERY_VALUE)
	if err != nil {
		return System{}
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

// readActive returns the user's settings for the active connection, which may be a VPN's.
func readActive() System {
	// WINHTTP_CURRENT_USER_IE_PROXY_CONFIG
	var config struct {
		autoDetect              int32
		pacURL, proxies, bypass *uint16
	}
	if getProxyConfig.Find() != nil {
		return System{}
	}
	// It fails for an account that has no settings, such as a service's.
	if ok, _, _ := getProxyConfig.Call(uintptr(unsafe.Pointer(&config))); ok == 0 {
		return System{}
	}
	return fromWindows(take(config.pacURL), take(config.proxies), take(config.bypass))
}

// readMachine returns what "netsh winhttp set proxy" has set, as is usual for servers and services.
func readMachine() System {
	// WINHTTP_PROXY_INFO
	var info struct {
		accessType      uint32
		proxies, bypass *uint16
	}
	if getMachineProxy.Find() != nil {
		return System{}
	}
	if ok, _, _ := getMachineProxy.Call(uintptr(unsafe.Pointer(&info))); ok == 0 {
		return System{}
	}
	return fromWindows("", take(info.proxies), take(info.bypass))
}

// take frees a string that WinHTTP allocated, and returns its text.
func take(text *uint16) string {
	copied := windows.UTF16PtrToString(text)
	_, _, _ = globalFree.Call(uintptr(unsafe.Pointer(text)))
	return copied
}
