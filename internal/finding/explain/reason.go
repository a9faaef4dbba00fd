package explain

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// reasonTexts holds the summary, without its full stop, and the advice of each reason. [writer.fill] lists the placeholders.
var reasonTexts = map[inspect.Reason]struct{ fault, advice string }{
	inspect.ReasonOldServer: {
		"{server} speaks no TLS version above {observed}, which is too old for {clients}{detail}",
		"Have a newer TLS version turned on at the server, or put a current reverse proxy in front of it. If the client's minimum version was raised on purpose, that is the other thing to change.",
	},
	inspect.ReasonOldClient: {
		"The client offers no TLS version above {offered}, which {server} refuses{detail}, though it answers an offer of {observed}",
		"Update the client, or lift the setting that caps its TLS version (such as SecurityProtocol in Windows PowerShell, https.protocols in Java, or curl's --tls-max).",
	},
	inspect.ReasonTLS13Intolerance: {
		"{server}, or a firewall before it, fails every hello that offers TLS 1.3, and answers one that stops at TLS 1.2",
		"Have that server or firewall updated. Until then, cap the client at TLS 1.2 (curl --tls-max 1.2, or -Djdk.tls.client.protocols=TLSv1.2 in Java).",
	},
	inspect.ReasonNoSharedCipher: {
		"{server} takes none of the client's cipher suites, but does take {observed}",
		"Have ECDHE suites with AES-GCM turned on at the server, or let the client offer that suite.",
	},
	inspect.ReasonNoSharedGroup: {
		"{server} takes none of the client's key exchange groups (curves), but does take {observed}",
		"Have X25519 and P-256 turned on at the server, or let the client offer {observed}.",
	},
	inspect.ReasonNoSharedSignature: {
		"{server} can sign with none of the client's signature algorithms, and answers a hello that offers more",
		"Update the client or widen its signature algorithms, or give the server an RSA or P-256 certificate that it signs with SHA-256.",
	},
	inspect.ReasonNoSharedALPN: {
		"{server} refuses the client's application protocols (ALPN: {offered}), and answers a hello with others",
		"Let the client use the protocol that the server speaks (HTTP/2 or HTTP/1.1), or turn on the client's at the server or its load balancer.",
	},
	inspect.ReasonNeedsEMS: {
		"{server} requires the extended master secret extension, as servers in FIPS mode do, and the client does not offer it",
		"Update the client's TLS library (OpenSSL 1.1.0, Go 1.21 and Java 8u161 have it), or let it use TLS 1.3.",
	},
	inspect.ReasonNeedsSNI: {
		"{server} needs a server name (SNI) to pick its certificate, and the client's hello has none",
		"Put a host name in the URL, not an address. If there is one, update the client or turn SNI on in it (jsse.enableSNIExtension in Java).",
	},
	inspect.ReasonUnknownName: {
		"{server} has no site or certificate for the server name (SNI) {sni}: it refuses that name, and answers a hello without it",
		"Add {sni} to the server or its CDN, with a certificate, or correct the DNS record that leads there.",
	},
	inspect.ReasonNameFiltered: {
		"Hellos that name {sni} are {fate} on the way to {server} while other names are answered, so a firewall blocks it by server name (SNI)",
		"Ask for {sni} to be allowed in the firewall or egress gateway. " + suggestParent,
	},
	inspect.ReasonNoHelloWorks: {
		"{server} accepts connections on {port}, but every TLS hello is {fate}, whatever its version, cipher suites, size or name",
		"No setting in the client will help. See whether a server is running behind that port, with a certificate (a load balancer or port forward with no backend does this), and whether this machine's address is allowed there.",
	},
	inspect.ReasonNotRepeated: {
		"A TLS hello to {server} was {fate}, but the same hello was answered when it was sent again, so the fault comes and goes",
		"Run the command again, or add --rerun 1. If it goes on, look for one bad server in a pool, a restart, or a limit on connections.",
	},
	inspect.ReasonPlainHTTP: {
		"{server} speaks plain HTTP on {port}, not TLS",
		"Write http:// in the URL, or use the port that has TLS. If this one should have it, turn it on there (\"listen 443 ssl\" in nginx).",
	},
	inspect.ReasonHTTPFilter: {
		"A captive portal or web filter answered in the place of {server}, with plain HTTP (status {observed}) and not TLS",
		"Sign in to this network in a browser, or ask for {host} to be allowed.",
	},
	inspect.ReasonOtherProtocol: {
		"{server} speaks {observed} on {port}, not TLS",
		"Correct the port or the scheme in the URL.",
	},
	inspect.ReasonNoClientCertificate: {
		"{server} requires a client certificate (mutual TLS){from}, and the client sent none",
		"Give the client a certificate and key that the server accepts. If it cannot take one, use an endpoint without mutual TLS, or a local reverse proxy that adds it.",
	},
	inspect.ReasonBadClientCertificate: {
		"{server} rejected the client certificate that was sent (mutual TLS): it wants a current one{from}",
		"Check that the client certificate has not expired, is meant for client authentication, and is sent with its intermediates.",
	},

	inspect.ReasonLegacyRenegotiation: {
		"{server}, or a firewall that inspects TLS, lacks secure renegotiation (RFC 5746), which the client refuses as unsafe legacy renegotiation",
		"Have that server or firewall updated, or TLS 1.3 turned on there. Until then, \"Options = UnsafeLegacyServerConnect\" in a file named by OPENSSL_CONF lets OpenSSL connect.",
	},
	inspect.ReasonWeakDH: {
		"{server} uses a weak Diffie-Hellman (DH) key of {observed}, too small for {clients}",
		"Have the server use DH parameters of 2048 bits, or prefer ECDHE. Until then, leave DHE out of the client's cipher suites (DEFAULT:!DH), if the server has others.",
	},
	inspect.ReasonNoEMS: {
		"{server} speaks TLS 1.2 without the extended master secret extension, which a client in FIPS mode refuses",
		"Have the server's TLS library updated, or TLS 1.3 turned on there.",
	},
	inspect.ReasonSHA1Handshake: {
		"{server} signs its key exchange with SHA-1, a signature algorithm too weak for {clients}",
		"Have the server's TLS library updated, so that it signs with SHA-256.",
	},
	inspect.ReasonNoALPN: {
		"The client needs HTTP/2, and {server} selected no application protocol (ALPN), which gRPC refuses",
		"Turn on HTTP/2 with ALPN at the server or its load balancer. Until then, GRPC_ENFORCE_ALPN_ENABLED=false lets Go's gRPC connect.",
	},
	inspect.ReasonClientDistrusts: {
		"The client refused the certificate of {server} from {issuer}, which this machine trusts, so the client has a trust store of its own that lacks that issuer{variables}",
		"Add the root certificate of {issuer} to the client's own store: NODE_EXTRA_CA_CERTS for Node, REQUESTS_CA_BUNDLE for Python, AWS_CA_BUNDLE for the AWS CLI, keytool for Java. " +
			"If the client names a CA file or pins a certificate, that is out of date.",
	},

	inspect.ReasonWeakKey:       {flawed, "Have that certificate issued again with an RSA key of 2048 bits or more, or a P-256 one."},
	inspect.ReasonWeakSignature: {flawed, "Have that certificate issued again with a SHA-256 signature."},
	inspect.ReasonKeyUsage:      {flawed, "Have that certificate issued again for a TLS server: serverAuth as an extended key usage, and digitalSignature in the leaf's key usage."},
	inspect.ReasonBroadWildcard: {flawed, "Have the certificate issued again with {host} itself as a subject alternative name."},
	inspect.ReasonRevoked:       {flawed, "Have the server given a new certificate. If the old one was revoked because its key leaked, treat what was sent there as exposed."},
	inspect.ReasonBadStaple:     {flawed, "Have the server fetch a new OCSP response, and see that it can reach its CA's responder."},
	inspect.ReasonNonconforming: {
		"At {server}, {observed}, which strict X.509 checking refuses",
		"Have that certificate issued again to conform to RFC 5280. Until then, use Python 3.12, or clear ssl.VERIFY_X509_STRICT in the program.",
	},
	inspect.ReasonExpiredExtra: {
		"{server} also sends an expired certificate of {observed}, which old clients follow in place of the valid chain",
		"Remove that certificate from the server's chain, or update the client's TLS library and ca-certificates.",
	},
	inspect.ReasonNegativeSerial: {
		"{server} served a certificate with a negative serial number, which Go refuses since 1.23",
		"Set GODEBUG=x509negativeserial=1 for Go programs such as Terraform. Then have the issuer updated: it is most often a proxy that inspects TLS.",
	},
	inspect.ReasonMalformedCertificate: {
		"{server} served a certificate that Go cannot parse ({observed})",
		"Have the certificate issued again by a current tool.",
	},

	inspect.ReasonPathMTU: {
		"The path to {server} drops full-sized packets in silence, and carries smaller ones: its MTU is lower than this machine's (an MTU black hole)",
		"Lower the MTU of this machine's or container's interface to that of the VPN or overlay network, or have its gateway clamp the TCP MSS.",
	},
	inspect.ReasonNoRoots: {
		"This machine has no trusted root certificates at all, so it cannot verify the certificate of {server} from {issuer}",
		"Install the ca-certificates package in this image, or copy in /etc/ssl/certs/ca-certificates.crt. If SSL_CERT_FILE is set, see that its file exists.",
	},
	inspect.ReasonExpiredRoot: {
		"The certificate of {server} leads to a root in this machine's trust store that has expired: {observed}",
		"Update this machine's ca-certificates, or install the CA's current root. If this machine's clock is ahead, set it instead.",
	},
	inspect.ReasonSubnetOverlap: {
		"{server} lies within {observed}, a container or VM bridge on this machine, so the route to it never leaves the machine: the subnets overlap",
		"Remove that network, or move it to a range that your organisation does not use (bip and default-address-pools in Docker's daemon.json). If the address is a container's, start that container.",
	},
	inspect.ReasonNoRoute: {
		"This machine has no {family} route to {server}",
		"Connect the network or VPN that leads there, or give the host an address of the other IP family. " + suggestParent,
	},
	inspect.ReasonOffNetwork: {
		"{server} is a private address that could not be reached on {port}, and no VPN or route of its own leads there: it leaves by the default interface, {observed}",
		"Connect the VPN, or run this inside that private network. If this machine is inside it, check the peering, route tables and security groups on the way.",
	},
	inspect.ReasonInternalHost: {
		"{host} is an internal host ({observed} here), but was sent to {parent}, which could not or would not reach it{detail}",
		"Add {host} to NO_PROXY, or go direct with --no-proxy {host}.",
	},

	inspect.ReasonDNSFilter: {
		"A DNS filter blocks {host}: {answer}",
		"Ask for {host} to be taken off the block list of {resolver}, or of the filter behind it, such as Pi-hole or a security product.",
	},
	inspect.ReasonNoResolver: {
		"This machine has no DNS server to ask about {host}: {observed} is missing, unreadable or has no nameserver line",
		"Put a nameserver line in {observed}, or name a resolver with --dns.",
	},
	inspect.ReasonResolverStopped: {
		"No DNS server listens at {resolver address}, which this machine is set to ask about {host}",
		"Start that resolver, or correct it in resolv.conf or the network settings, or name another with --dns. A container cannot reach a resolver on its host's loopback address.",
	},
	inspect.ReasonResolversDisagree: {
		"The first DNS server, {resolver address}, denies {host}, so the system never asks {observed}, which knows it",
		"List {observed} first among this machine's DNS servers, or list only servers that know the internal names.",
	},
	inspect.ReasonDeadFirstResolver: {
		"The first DNS server, {observed}, does not answer, so the look-up of {host} has to wait for a timeout before it goes to the next",
		"Remove {observed} from this machine's DNS servers, or mend the way to it.",
	},
	inspect.ReasonDNSSEC: {
		"{host} fails DNSSEC validation at {resolver}: it resolves only with validation switched off",
		"Have the zone's owner mend its signatures or DS record. If many names fail, check the resolver's clock; for an internal zone, exempt it from validation.",
	},
}

// flawed is the summary of a flaw in a chain, which Observed describes in a whole clause.
const flawed = "At {server}, {observed}, so {clients} cannot accept it"

// byReason returns the texts of the finding's reason, if it has one with a text.
func (s writer) byReason() (texts, bool) {
	if s.Reason == inspect.ReasonCertificateVaries {
		return texts{writer.certificateVaries, writer.adviseCertificateVaries}, true
	}
	text, ok := reasonTexts[s.Reason]
	return texts{
		func(s writer) string { return s.fill(text.fault) },
		func(s writer) string { return sentences(s.fill(text.advice), s.workaround()) },
	}, ok
}

// fill replaces placeholders in one pass, so that a peer's text is never taken for one.
func (s writer) fill(text string) string {
	return strings.NewReplacer(
		"{host}", s.host(),
		"{server}", s.server(),
		"{port}", s.port(),
		"{sni}", s.name(cmp.Or(s.SNI, s.Host)),
		"{issuer}", s.issuer()+when(s.Inspector != "", " (TLS inspection by "+s.name(s.Inspector)+")"),
		"{parent}", s.parent(),
		"{resolver}", s.resolver(),
		"{resolver address}", s.name(cmp.Or(s.Resolver, "its address")),
		"{detail}", s.detail(),
		"{observed}", s.name(s.Observed),
		"{offered}", s.name(cmp.Or(s.Offered, "none")),
		"{from}", when(s.Observed != "", " from "+quote(s.name(s.Observed))),
		"{clients}", cmp.Or(when(s.Cause == inspect.CauseClientAlert || s.Cause == inspect.CauseServerAlert, "the client"), "many clients"),
		"{family}", cmp.Or(when(strings.Contains(s.Address, ":"), "IPv6"), "IPv4"),
		"{variables}", when(s.Observed != "", ", perhaps through "+s.name(s.Observed)),
		"{fate}", s.fate(),
		"{answer}", s.filterAnswer(),
	).Replace(text)
}

// fate says what became of a hello, to follow "is".
func (s writer) fate() string {
	switch s.Cause {
	case inspect.CauseReset:
		return "reset"
	case inspect.CauseCut:
		return "cut off"
	case inspect.CauseServerAlert:
		return "refused with an alert" + s.detail()
	}
	return "ignored"
}

func (s writer) filterAnswer() string {
	switch {
	case s.Source == inspect.SourceHostsFile:
		return s.hostsLine() + " sends it to the sinkhole " + s.server()
	case s.Address == "":
		return s.resolver() + " says that its policy forbids an answer"
	}
	return s.resolver() + " answers with " + s.server() + ", which is " + s.name(cmp.Or(s.Observed, "a sinkhole")) + " and not the server"
}

// workaround adds to a reason's advice where the evidence allows more.
func (s writer) workaround() string {
	switch {
	case s.Reason == inspect.ReasonNoSharedCipher && strings.HasPrefix(s.Observed, "TLS_RSA_"):
		return "Go programs such as Terraform offer RSA key exchange only with GODEBUG=tlsrsakex=1."
	case s.Reason == inspect.ReasonPathMTU && s.Outcome != inspect.Healed && s.Obstacle != inspect.ObstacleObserveOnly:
		return "Meanwhile tlsmedic uses smaller packets for that address, so a second try through it (--rerun 1) should pass."
	case s.Reason == inspect.ReasonDNSFilter && s.Source == inspect.SourceHostsFile:
		return "Here the block list is the hosts file: remove that line."
	}
	return ""
}

func (s writer) certificateVaries() string {
	return s.byKind().fault(s) + ", but only on some connections: others to the same address get a good one" +
		when(s.Tries > 1, " (seen within "+strconv.Itoa(s.Tries)+" handshakes)")
}

func (s writer) adviseCertificateVaries() string {
	return sentences(
		"The fault is intermittent, and DNS is not the cause: one of the servers behind "+s.server()+" has the wrong certificate. Send this evidence to whoever runs its load balancer.",
		when(s.Outcome != inspect.Healed, "Meanwhile add --intercept "+s.host()+", so that tlsmedic connects again until it gets the good one."))
}
