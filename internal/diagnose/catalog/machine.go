package catalog

import "github.com/tlsmedic/tlsmedic/inspect"

// machineReasons lie in this machine, its resolver or its path.
var machineReasons = []row{
	{
		reason: inspect.ReasonPathMTU, cure: Rerun, command: lowerMTU,
		says:   "The path to {server} drops full-sized packets in silence, and carries smaller ones: its MTU is lower than this machine's (an MTU black hole)",
		advice: "Lower the MTU of this machine's or container's interface to that of the VPN or overlay network, or have its gateway clamp the TCP MSS.[!healed: {small packets}]",
	},
	{
		reason: inspect.ReasonNoRoots,
		says:   "This machine has no trusted root certificates at all, so it cannot verify the certificate of {server} from {issuer}[ (TLS inspection by {inspector})]",
		advice: "Install the ca-certificates package in this image, or copy in /etc/ssl/certs/ca-certificates.crt. If SSL_CERT_FILE is set, see that its file exists.",
	},
	{
		reason: inspect.ReasonExpiredRoot,
		says:   "The certificate of {server} leads to a root in this machine's trust store that has expired: {observed}",
		advice: "Update this machine's ca-certificates, or install the CA's current root. If this machine's clock is ahead, set it instead.",
	},
	{
		reason: inspect.ReasonSubnetOverlap, command: showRoute,
		says:   "{server} lies within {observed}, a container or VM bridge on this machine, so the route to it never leaves the machine: the subnets overlap",
		advice: "Remove that network, or move it to a range that your organisation does not use (bip and default-address-pools in Docker's daemon.json). If the address is a container's, start that container.",
	},
	{
		reason: inspect.ReasonNoRoute, command: showRoute,
		says:   "This machine has no {family} route to {server}",
		advice: "Connect the network or VPN that leads there, or give the host an address of the other IP family. " + suggestParent,
	},
	{
		reason: inspect.ReasonOffNetwork, command: showRoute,
		says:   "{server} is a private address that could not be reached on {port}, and no VPN or route of its own leads there: it leaves by the default interface, {observed}",
		advice: "Connect the VPN, or run this inside that private network. If this machine is inside it, check the peering, route tables and security groups on the way.",
	},
	{
		reason: inspect.ReasonInternalHost,
		says:   "{host} is an internal host ({observed} here), but was sent to {parent}, which could not or would not reach it[ ({details})]",
		advice: "Add {host} to NO_PROXY, or go direct with --no-proxy {host}.",
	},
	{
		reason: inspect.ReasonDNSFilter, when: fromHostsFile,
		says:   "A DNS filter blocks {host}: {hosts line} sends it to the sinkhole {server}",
		advice: "Ask for {host} to be taken off the block list of {resolver}, or of the filter behind it, such as Pi-hole or a security product. Here the block list is the hosts file: remove that line.",
	},
	{
		reason: inspect.ReasonDNSFilter, when: noAddress,
		says: "A DNS filter blocks {host}: {resolver} says that its policy forbids an answer",
	},
	{
		reason: inspect.ReasonDNSFilter,
		says:   "A DNS filter blocks {host}: {resolver} answers with {server}, which is {sinkhole} and not the server",
		advice: "Ask for {host} to be taken off the block list of {resolver}, or of the filter behind it, such as Pi-hole or a security product.",
	},
	{
		reason: inspect.ReasonNoResolver, command: showResolvers,
		says:   "This machine has no DNS server to ask about {host}: {observed} is missing, unreadable or has no nameserver line",
		advice: "Put a nameserver line in {observed}, or name a resolver with --dns.",
	},
	{
		reason: inspect.ReasonResolverStopped, when: fromFlag,
		says:   "No DNS server listens at {resolver address}, which --dns names, so {host} could not be looked up",
		advice: "Start that resolver, or correct --dns (or TLSMEDIC_DNS), or leave it out to use the system's. A container cannot reach a resolver on its host's loopback address.",
	},
	{
		reason: inspect.ReasonResolverStopped, command: showResolvers,
		says:   "No DNS server listens at {resolver address}, which this machine is set to ask about {host}",
		advice: "Start that resolver, or correct it in resolv.conf or the network settings, or name another with --dns. A container cannot reach a resolver on its host's loopback address.",
	},
	{
		reason: inspect.ReasonResolversDisagree, command: showResolvers,
		says:   "The first DNS server, {resolver address}, denies {host}, so the system never asks {observed}, which knows it",
		advice: "List {observed} first among this machine's DNS servers, or list only servers that know the internal names.",
	},
	{
		reason: inspect.ReasonDeadFirstResolver, command: showResolvers,
		says:   "No answer comes from the DNS server at {observed}, listed first here, so the look-up of {host} has to wait for a timeout before it goes to the next[, and took {took}]",
		advice: "Remove {observed} from this machine's DNS servers, or mend the way to it.",
	},
	{
		reason: inspect.ReasonDNSSEC,
		says:   "{host} fails DNSSEC validation at {resolver}: it resolves only with validation switched off",
		advice: "Have the zone's owner mend its signatures or DS record. If many names fail, check the resolver's clock; for an internal zone, exempt it from validation.",
	},
}
