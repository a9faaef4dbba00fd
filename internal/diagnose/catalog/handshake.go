package catalog

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const largeHello = "A large, post-quantum TLS hello[ ({hello size} bytes)] "

var handshakeRows = slices.Concat(ofKind(inspect.HandshakeFailed, []row{
	{cause: inspect.CauseServerAlert, says: "{server} refused the TLS handshake with an alert[ ({details})]"},
	{cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertProtocolVersion), advice: "The client and the server share no TLS version. Let both use TLS 1.2 or later."},
	{cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertUnrecognizedName), advice: "The server has no site by this name. Add the name to it, or correct the DNS record that leads there."},
	{
		cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertNoApplicationProtocol),
		advice: "The client and the server share no application protocol (ALPN). Check whether one of them insists on HTTP/2.",
	},
	{
		cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertUnknownCA),
		advice: "The server does not trust the issuer of the client's certificate. Give the client one from a CA that the server accepts.",
	},
	{
		cause: inspect.CauseServerAlert, when: func(f finding) bool { return inspect.AboutCertificate(f.Alert) },
		advice: "The server wants a client certificate that it trusts. Give the client one that is current.",
	},
	{
		cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertAccessDenied),
		advice: "A policy on the server, or on a firewall before it, forbids this client. Ask its administrators to allow it.",
	},
	{cause: inspect.CauseServerAlert, when: alertIn(inspect.AlertInternalError), advice: "The server could not go on, often because it has no certificate for this name. See its log."},
	{
		cause:  inspect.CauseServerAlert,
		advice: "The server may share no cipher suite or key exchange with the client, have no certificate for this name, or want a client certificate. Its log should say which.",
	},
	{cause: inspect.CauseClientAlert, says: "The client broke off the TLS handshake with {server}[ ({details})]"},
	{cause: inspect.CauseNoRequest, says: "The client closed its connection to {server} right after the TLS handshake, with no request"},
	{
		when:   causeIn(inspect.CauseClientAlert, inspect.CauseNoRequest),
		advice: "The client's own error says why. Most often it does not trust the issuer, or pins another certificate: check its trust store (" + trustVariables + ").",
	},
	{
		cause: inspect.CauseNotTLS, says: "{server} answered on {port} with something that is not TLS",
		advice: "Check the URL's scheme and port: {port} may speak plain HTTP. If they are right, a captive portal or a filter is answering in the server's place.",
	},
	{
		cause: inspect.CauseForbidden, says: "A firewall or sandbox on this machine forbade the connection to {server} on {port}",
		advice: "Allow tlsmedic to connect there, in the local firewall, the network policy or the sandbox's profile.",
	},
	{
		cause: inspect.CauseNoLocalAddress, says: "This machine had no free local port or address from which to connect to {server}",
		advice: "Have the clients reuse their connections, or widen the range of ephemeral ports. For an IPv6 address, see that this machine has one too.",
	},
	{
		cause: inspect.CauseNoDescriptors, cure: Reconnect, says: "tlsmedic ran out of file descriptors, and could not connect to {server}",
		advice:  "Raise the limit on open files (ulimit -n, or LimitNOFILE under systemd) to over twice --max-connections, or lower --max-connections.",
		command: command{linux: `ulimit -n "$(ulimit -Hn)"`, darwin: "ulimit -n 10240"},
	},

	// The rest are for a server that could not be reached, or that dropped the handshake.
	{when: fromHostsFile, advice: "Check {hosts line}, which sends {host} to {server}. If it is right, check the server and the firewalls on the way."},
	{
		when:   func(f finding) bool { return moved(f) && providersRecord(f) && !isIPv6(f.Address) },
		advice: "Nothing is needed now. If it goes on, check that firewall rules allow every address of {host}, {server} included.",
	},
	{
		when:   func(f finding) bool { return moved(f) && isIPv6(f.Address) && !isIPv6(f.BetterAddress) },
		advice: "IPv4 works where IPv6 does not. Mend this machine's IPv6 route and MTU or, if the server is at fault, {record}.",
	},
	{when: moved, advice: "If this goes on, mend {server}, or remove it from {record}."},
	{when: healed, advice: "Nothing is needed now. If it goes on, look for an overloaded server, firewall or NAT gateway on the way to {server}."},
	{
		cause: inspect.CauseRefused, cure: Reconnect, says: "{server} refused the connection on {port}",
		advice: "Check the port in the URL, and that the service is running and listens on {server}.",
	},
	{
		cause: inspect.CauseUnreachable, says: "{server} could not be reached on {port}[ ({details})]", command: showRoute,
		advice: "Check the route, VPN and firewall rules from this machine to {server}, {port}. " + suggestParent,
	},
	{
		cause: inspect.CauseSilent, cure: Rerun, says: "{server} accepted the connection, but did not answer the TLS hello",
		advice: "Look for a firewall that drops TLS to {host}, an overloaded server, or a VPN whose MTU is too large.",
	},
	{cause: inspect.CauseReset, cure: Reconnect | Rerun, says: theConnection + " was reset during the TLS handshake"},
	{cause: inspect.CauseCut, cure: Reconnect | Rerun, says: theConnection + " was closed during the TLS handshake"},
	{
		when:   causeIn(inspect.CauseReset, inspect.CauseCut),
		advice: "Look for a firewall that filters by server name and does not allow {host}, or a load balancer with no healthy server behind it.",
	},
	{says: "The handshake with {server} failed[ ({details})]", advice: "The client's own error, or the server's log, should say more."},
}), ofKind(inspect.LargeHelloDropped, []row{
	{when: causeIn(inspect.CauseReset, inspect.CauseCut), says: largeHello + "was cut off on the way to {server}, where a small one works"},
	{cause: inspect.CauseServerAlert, says: largeHello + "was refused by {server}, where a small one works"},
	{
		says: largeHello + "got no answer from {server}, where a small one works", command: setVariable("GODEBUG", "tlsmlkem=0"),
		advice: "A firewall or the server mishandles post-quantum hellos, which span two packets. For Go programs such as Terraform and Pulumi, set GODEBUG=tlsmlkem=0 " +
			"(tlskyber=0 if built with Go 1.23); in other clients, turn off X25519MLKEM768. Then have the firewall updated.",
	},
}))

func moved(f finding) bool { return f.Remedy == inspect.RemedyOtherAddress }
