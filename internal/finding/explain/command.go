package explain

import (
	"regexp"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A command is one step in the shell of each system: PowerShell on Windows. Where an entry is empty, that system has none.
type command struct{ linux, darwin, windows string }

func everywhere(line string) command { return command{line, line, line} }

func setVariable(name, value string) command {
	return command{"export " + name + "=" + value, "export " + name + "=" + value, "$env:" + name + " = '" + value + "'"}
}

// plainWord is what may stand in a command unquoted, in any shell.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:-]*$`)

// commandFor returns the next step as a line for a system, as runtime.GOOS names it, or "".
func (s writer) commandFor(system string) string {
	if s.clientAccepted() || s.Gateway != "" && s.Address != "" { // What the gateway saw is to be mended on its machine.
		return ""
	}
	c := s.nextCommand()
	line := map[string]string{"linux": c.linux, "darwin": c.darwin, "windows": c.windows}[system]
	for placeholder, value := range map[string]string{"{address}": s.Address, "{interface}": s.Interface} {
		if strings.Contains(line, placeholder) && !plainWord.MatchString(value) {
			return ""
		}
		line = strings.ReplaceAll(line, placeholder, value)
	}
	return line
}

func (s writer) nextCommand() command {
	showRoute := command{"ip route get {address}", "route -n get {address}", "Find-NetRoute -RemoteIPAddress {address}"}
	switch s.Reason {
	case "":
	case inspect.ReasonNegativeSerial:
		return setVariable("GODEBUG", "x509negativeserial=1")
	case inspect.ReasonNoALPN:
		return setVariable("GRPC_ENFORCE_ALPN_ENABLED", "false")
	case inspect.ReasonNoSharedCipher:
		if s.workaround() != "" {
			return setVariable("GODEBUG", "tlsrsakex=1")
		}
		return command{}
	case inspect.ReasonPathMTU:
		return command{
			"sudo ip link set dev {interface} mtu 1280",
			"sudo ifconfig {interface} mtu 1280",
			"Set-NetIPInterface -InterfaceIndex (Find-NetRoute -RemoteIPAddress {address})[0].InterfaceIndex -NlMtuBytes 1280",
		}
	case inspect.ReasonSubnetOverlap, inspect.ReasonNoRoute, inspect.ReasonOffNetwork:
		return showRoute
	case inspect.ReasonNoResolver, inspect.ReasonResolverStopped, inspect.ReasonResolversDisagree, inspect.ReasonDeadFirstResolver:
		return command{"cat /etc/resolv.conf", "scutil --dns", "Get-DnsClientServerAddress"}
	default:
		return command{}
	}

	switch {
	case s.Obstacle == inspect.ObstacleUntrustedCA:
		return everywhere("tlsmedic trust --intercept all")
	case s.Kind == inspect.LargeHelloDropped:
		return setVariable("GODEBUG", "tlsmlkem=0")
	case s.Kind == inspect.ExpiredCertificate && s.early():
		return command{"sudo timedatectl set-ntp true", "sudo sntp -sS time.apple.com", "w32tm /resync"}
	case s.Kind == inspect.WrongCertificate && strings.Contains(s.adviseWrongCertificate(), s.flush()):
		return command{"resolvectl flush-caches", "sudo dscacheutil -flushcache; sudo killall -HUP mDNSResponder", "ipconfig /flushdns"}
	case s.Kind == inspect.BadRecordMAC && !s.tunnelled() && s.Gateway == "", s.Kind == inspect.DamagedPackets:
		return command{
			linux:   "sudo ethtool -K {interface} rx off tx off gro off tso off",
			windows: "Disable-NetAdapterChecksumOffload -Name *",
		}
	case s.Cause == inspect.CauseNoDescriptors:
		return command{linux: `ulimit -n "$(ulimit -Hn)"`, darwin: "ulimit -n 10240"}
	case s.Cause == inspect.CauseParentNoIdentity:
		return command{"kinit", "kinit", "klist"}
	case s.Cause == inspect.CauseUnreachable && s.Address != "" && s.Outcome != inspect.Healed:
		return showRoute
	}
	return command{}
}
