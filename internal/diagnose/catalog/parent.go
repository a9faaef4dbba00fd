package catalog

import (
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	suggestParent = "If this network has only a proxy for a way out, name it with --upstream-proxy or --upstream-pac."
	whereToLogIn  = "in a file named with --upstream-auth-file, or in the --upstream-proxy URL"
	mendPAC       = "Mend the PAC file or its URL, or name a proxy with --upstream-proxy."
)

// parentRows lie with a parent proxy, its PAC file or the protected link.
var parentRows = []row{
	{reason: inspect.ReasonParentPlainHTTP, advice: "Write http://, not https://, before the proxy's address in HTTPS_PROXY or --upstream-proxy: the scheme is the proxy's own, not the traffic's."},
	{
		cause: inspect.CauseParentUnreachable, when: func(f finding) bool {
			return strings.HasPrefix(f.Parent, "127.") || strings.HasPrefix(f.Parent, "localhost:")
		},
		advice: "Start that local proxy, or remove it from HTTPS_PROXY, --upstream-proxy or the PAC file. In a container or under WSL, a loopback address is not the host's.",
	},
	{
		cause: inspect.CauseParentUnreachable, atParent: true, says: "{Parent} could not be reached[ ({details})]",
		advice: "Check the address and scheme in --upstream-proxy, the PAC file or the HTTPS_PROXY that tlsmedic inherited, and that the VPN is up. " +
			"An https:// parent with a private CA needs --ca-file[!spared:, and a laptop that leaves the office --fallback-direct].",
	},
	{
		cause: inspect.CauseParentRefused, when: func(f finding) bool { return f.Gateway != "" },
		advice: "Change the setting of {gateway} that turned this away: --allow-to, --allow-from or --max-connections.",
	},
	{
		reason: inspect.ReasonParentCannotReach,
		advice: "The parent proxy could not resolve or reach {host}. Check the name and port; for an internal host, go direct with --no-proxy {host}.",
	},
	{
		cause: inspect.CauseParentRefused, atParent: true, says: "{Parent} refused to connect to {host}[ ({details})]",
		advice: "Ask the parent proxy's administrators to allow {host and port}, or go direct with --no-proxy {host}.",
	},
	{
		cause: inspect.CauseParentWantsLogin, atParent: true, says: "{Parent} wants a login[ ({status})], and tlsmedic was given none",
		advice: `Give the parent proxy's credentials as "user:password" ` + whereToLogIn + ".",
	},
	{
		cause: inspect.CauseParentBadLogin, atParent: true, says: "{Parent} rejected the login[ ({details})]",
		advice: "Correct the credentials " + whereToLogIn + "[http:, or renew the Kerberos ticket]. Repeated failures may lock the account.",
	},
	{
		cause: inspect.CauseParentScheme, atParent: true, says: "{Parent} wants a login[ ({status})][ by {details}], which tlsmedic does not speak",
		advice: "Ask for an account that may use Basic, NTLM or Negotiate.",
	},
	{reason: inspect.ReasonUnknownPrincipal, advice: "Write the proxy's name as Kerberos has it registered, not as an alias or an address."},
	{
		cause: inspect.CauseParentNoIdentity, atParent: true, says: "{Parent} wants an NTLM or Kerberos login (407), and none could be made[ ({details})]",
		advice: `Get a Kerberos ticket with kinit, or put "DOMAIN\user:password" in a file named with --upstream-auth-file.`, command: command{"kinit", "kinit", "klist"},
	},
	{reason: inspect.ReasonPACOutOfReach, advice: mendPAC + "[!spared: If this happens only away from the office, add --fallback-direct.]"},
	{cause: inspect.CausePAC, when: has("details"), atParent: true, says: "{Details}"},
	{cause: inspect.CausePAC, atParent: true, says: "The PAC file failed", advice: mendPAC},

	{kind: inspect.ConnectionLost, cause: inspect.CauseLinkSilent, atParent: true, cure: Rerun, says: "{Gateway} fell silent, which cut the connection to {host}"},
	{
		cause: inspect.CauseLinkSilent, atParent: true, says: "{Gateway} did not answer over UDP: that is blocked on the way, or its machine is down",
		advice: "Check that {gateway} is running, and allow UDP to that port in the firewalls on the way.",
	},
	{
		cause: inspect.CauseLinkClosed, atParent: true, says: "Nothing takes links on UDP at {gateway}: it is stopped or restarting",
		advice: `Start "tlsmedic serve" on {gateway}, with that port in --link-listen.`,
	},
	{
		cause: inspect.CauseLinkKey, atParent: true, says: "{Gateway} has no key in common with --link-key-file[ ({details})]",
		advice: "Copy the gateway's key file to this machine, and name it with --link-key-file.",
	},
	{
		cause: inspect.CauseLinkRestarted, atParent: true, cure: Rerun, says: "{Gateway} restarted, which cut the connection to {host}",
		advice: "{again} tlsmedic connects to the gateway again by itself.",
	},
	{kind: inspect.DamagedPackets, when: func(f finding) bool { return f.Packets == 1 }, says: "1 damaged packet between here and the gateway {host} was sent again"},
	{
		kind: inspect.DamagedPackets, says: "{packets} damaged packets between here and the gateway {host} were sent again", command: stopOffload,
		advice: "Nothing is needed now. The fault lies on that stretch, most often in a VPN, a virtual adapter, or the network card's checksum offload.",
	},
}
