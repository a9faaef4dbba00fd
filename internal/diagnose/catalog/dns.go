package catalog

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	adviseForwarder = "Update or replace {resolver}, or go round it with --dns and the address of the server that it forwards to. Under WSL, set dnsTunneling=true in .wslconfig."
	faultIsLocal    = "[second opinion:The reference resolver knows the name, so the fault is local.] "
	hostOrAlias     = "{host}[aliased: is an alias of {chain's end}, which]"
	strayAnswer     = "{Resolver} answered for {host} with records of other names[ ({strays})]"
)

var dnsRows = slices.Concat([]row{{
	kind: inspect.DNSServiceMismatch, when: has("service"), says: "DNS leads {a service} host to {alias's target}, which belongs to {alias's owner}",
}, {
	kind: inspect.DNSServiceMismatch, says: "DNS leads {host} to {alias's target}, which belongs to {alias's owner}", advice: adviseAlias,
}}, ofKind(inspect.DNSStrayRecord, []row{
	{cause: inspect.CauseWrongQuestion, says: "{Resolver} was asked about {host} and answered a different question[: {strays}]", advice: adviseForwarder},
	{
		when: noAddress, says: strayAnswer + ", which were not used",
		advice: "Programs written in Go may connect to such addresses when they run without tlsmedic. " + adviseForwarder,
	},
	{says: strayAnswer + ", and the system took {address} for an address of the host", advice: adviseForwarder},
}), ofKind(inspect.DNSFailure, []row{
	{cause: inspect.CauseNoSuchName, says: hostOrAlias + " does not exist, according to {resolver}[ ({details})]"},
	{cause: inspect.CauseNoAddress, says: hostOrAlias + " has no A or AAAA record, according to {resolver}"},
	{cause: inspect.CauseNoAddress, when: has("first strays"), advice: "The answer held only records of other names ({strays}), which tlsmedic does not use. " + adviseForwarder},
	{
		when:   denied(has("first opinion")),
		advice: "The reference resolver knows the name ({opinion}), so check {resolver} for a private zone that hides the public one, a filter, or a stale negative cache.",
	},
	{when: denied(conditions["aliased"]), advice: "Restore {chain's end}, or correct the CNAME record that leads to it: its resource may have been deleted."},
	{when: denied(has("service")), advice: "Check the name's spelling, and that the {service} resource exists. A new one can take a few minutes to appear in DNS."},
	{when: denied(has("host")), advice: "Check the name's spelling. If it is an internal name, connect to the VPN, or name a resolver that knows it with --dns."},
	{cause: inspect.CauseWrongQuestion, says: "{Resolver} was asked about {host} and answered only other questions", advice: adviseForwarder},
	{
		cause: inspect.CauseResolverSilent, says: "{Resolver} did not answer for {host}[ ({details})]",
		advice: faultIsLocal + "Check that {resolver} is running and can be reached (VPN, firewall, a network policy for UDP and TCP), or name another with --dns. " + suggestParent,
	},
	{cause: inspect.CauseSlow, when: fromFlag, advice: "Find out why {resolver} is slow, or give --dns another."},
	{
		cause: inspect.CauseSlow, says: "The look-up of {host} took {took}, which is more than many clients wait", command: showResolvers,
		advice: "Look for a dead or overloaded server among this machine's resolvers, and for a long search list, or name another resolver with --dns.",
	},
	{reason: inspect.ReasonAliasLoop, advice: faultIsLocal + "Correct the CNAME records of {host}, so that they end in an address."},
	{reason: inspect.ReasonResolverRefuses, advice: faultIsLocal + "Allow this machine to make recursive queries at {resolver}, or name another resolver with --dns."},
	{
		says:   "{Resolver} failed to resolve {host}[ ({details})]",
		advice: faultIsLocal + "Check the forwarders of {resolver}, and the name servers and DNSSEC of the host's zone, or name another resolver with --dns.",
	},
}), ofKind(inspect.PrivateLink, []row{
	{
		cause: inspect.CausePublicPath, says: "{host} has a private endpoint, but DNS led to the public one[ at {address}][, which answered {status}]",
		advice: `Link the zone {private zone}, with its record "{private record}", to this machine's virtual network, or have {resolver} forward to a resolver inside that network. ` +
			"If the public path is intended, check the resource's firewall and the caller's role.",
	},
	{
		when: func(f finding) bool { return privateName(f).Shared },
		advice: "Every customer's DNS leads through {private zone}, so a private copy hides {private service} from the whole network. " +
			`Unlink the zone or turn on "fallback to internet" on its link, unless this network is meant to use a private endpoint: then add the record "{private record}".`,
	},
	{
		when: func(f finding) bool { return privateName(f).InURL }, says: "{host} is a name in the private zone {private zone}, which {resolver} does not see",
		advice: "Only a network that is linked to the zone {private zone} can resolve this name. Link this machine's virtual network to it, or have {resolver} forward to a resolver inside a linked one.",
	},
	{
		says: `{host} has no address, because the private zone {private zone} has no record "{private record}"`,
		advice: `Add the A record "{private record}" to the zone {private zone}, with the private endpoint's address, or give the endpoint a DNS zone group that does so. ` +
			`If the endpoint is in somebody else's network, turn on "fallback to internet" on the zone's virtual network link. ` + advisePrivateName,
	},
}))

// denied holds where the resolver said that there is no address, and more holds too.
func denied(more func(finding) bool) func(finding) bool {
	return func(f finding) bool { return causeIn(inspect.CauseNoSuchName, inspect.CauseNoAddress)(f) && more(f) }
}
