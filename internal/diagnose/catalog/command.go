package catalog

import (
	"regexp"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A command is one step in the shell of each system: PowerShell on Windows. Where an entry is empty, that system has none.
type command struct{ linux, darwin, windows string }

var (
	showRoute     = command{"ip route get {address}", "route -n get {address}", "Find-NetRoute -RemoteIPAddress {address}"}
	showResolvers = command{"cat /etc/resolv.conf", "scutil --dns", "Get-DnsClientServerAddress"}
	flushDNS      = command{"resolvectl flush-caches", "sudo dscacheutil -flushcache; sudo killall -HUP mDNSResponder", "ipconfig /flushdns"}
	stopOffload   = command{linux: "sudo ethtool -K {interface} rx off tx off gro off tso off", windows: "Disable-NetAdapterChecksumOffload -Name *"}
	lowerMTU      = command{
		"sudo ip link set dev {interface} mtu 1280",
		"sudo ifconfig {interface} mtu 1280",
		"Set-NetIPInterface -InterfaceIndex (Find-NetRoute -RemoteIPAddress {address})[0].InterfaceIndex -NlMtuBytes 1280",
	}
)

func setVariable(name, value string) command {
	return command{"export " + name + "=" + value, "export " + name + "=" + value, "$env:" + name + " = '" + value + "'"}
}

// plainWord is what may stand in a command unquoted, in any shell.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:-]*$`)

// commandFor returns the next step as a line for a system, as runtime.GOOS names it, or "".
func commandFor(f finding, system string) string {
	switch {
	case accepted(f), atGateway(f): // What the gateway saw is to be mended on its machine.
		return ""
	case f.Obstacle == inspect.ObstacleUntrustedCA && f.Reason == "":
		return "tlsmedic trust --intercept all"
	}
	c := f.row(hasAdvice).command
	line := map[string]string{"linux": c.linux, "darwin": c.darwin, "windows": c.windows}[system]
	for placeholder, value := range map[string]string{"{address}": f.Address, "{interface}": f.Interface} {
		if strings.Contains(line, placeholder) && !plainWord.MatchString(value) {
			return ""
		}
		line = strings.ReplaceAll(line, placeholder, value)
	}
	return line
}
