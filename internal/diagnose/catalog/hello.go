package catalog

import "github.com/tlsmedic/tlsmedic/inspect"

// helloReasons are what experiments find behind a handshake that either side broke off.
var helloReasons = []row{
	{
		reason: inspect.ReasonOldServer,
		says:   "{server} speaks no TLS version above {observed}, which is too old for {clients}[ ({details})]",
		advice: "Have a newer TLS version turned on at the server, or put a current reverse proxy in front of it. If the client's minimum version was raised on purpose, that is the other thing to change.",
	},
	{
		reason: inspect.ReasonOldClient,
		says:   "The client offers no TLS version above {offered}, which {server} refuses[ ({details})], though it answers an offer of {observed}",
		advice: "Update the client, or lift the setting that caps its TLS version (such as SecurityProtocol in Windows PowerShell, https.protocols in Java, or curl's --tls-max).",
	},
	{
		reason: inspect.ReasonTLS13Intolerance,
		says:   "{server}, or a firewall before it, fails every hello that offers TLS 1.3, and answers one that stops at TLS 1.2",
		advice: "Have that server or firewall updated. Until then, cap the client at TLS 1.2 (curl --tls-max 1.2, or -Djdk.tls.client.protocols=TLSv1.2 in Java).",
	},
	{
		reason: inspect.ReasonNoSharedCipher, when: takesOnlyRSA, command: setVariable("GODEBUG", "tlsrsakex=1"),
		advice: "Have ECDHE suites with AES-GCM turned on at the server, or let the client offer that suite. Go programs such as Terraform offer RSA key exchange only with GODEBUG=tlsrsakex=1.",
	},
	{
		reason: inspect.ReasonNoSharedCipher,
		says:   "{server} takes none of the client's cipher suites, but does take {observed}",
		advice: "Have ECDHE suites with AES-GCM turned on at the server, or let the client offer that suite.",
	},
	{
		reason: inspect.ReasonNoSharedGroup,
		says:   "{server} takes none of the client's key exchange groups (curves), but does take {observed}",
		advice: "Have X25519 and P-256 turned on at the server, or let the client offer {observed}.",
	},
	{
		reason: inspect.ReasonNoSharedSignature,
		says:   "{server} can sign with none of the client's signature algorithms, and answers a hello that offers more",
		advice: "Update the client or widen its signature algorithms, or give the server an RSA or P-256 certificate that it signs with SHA-256.",
	},
	{
		reason: inspect.ReasonNoSharedALPN,
		says:   "{server} refuses the client's application protocols (ALPN: {offered}), and answers a hello with others",
		advice: "Let the client use the protocol that the server speaks (HTTP/2 or HTTP/1.1), or turn on the client's at the server or its load balancer.",
	},
	{
		reason: inspect.ReasonNeedsEMS,
		says:   "{server} requires the extended master secret extension, as servers in FIPS mode do, and the client does not offer it",
		advice: "Update the client's TLS library (OpenSSL 1.1.0, Go 1.21 and Java 8u161 have it), or let it use TLS 1.3.",
	},
	{
		reason: inspect.ReasonNeedsSNI,
		says:   "{server} needs a server name (SNI) to pick its certificate, and the client's hello has none",
		advice: "Put a host name in the URL, not an address. If there is one, update the client or turn SNI on in it (jsse.enableSNIExtension in Java).",
	},
	{
		reason: inspect.ReasonUnknownName,
		says:   "{server} has no site or certificate for the server name (SNI) {sni}: it refuses that name, and answers a hello without it",
		advice: "Add {sni} to the server or its CDN, with a certificate, or correct the DNS record that leads there.",
	},
	{
		reason: inspect.ReasonNameFiltered,
		says:   "Hellos that name {sni} are {fate} on the way to {server} while other names[, such as {observed},] are answered, so a firewall blocks it by server name (SNI)",
		advice: "Ask for {sni} to be allowed in the firewall or egress gateway. [The command came to it right after {after}, as by a redirect, so its own error may name that host. ]" + suggestParent,
	},
	// A server that is starting fails every hello too.
	{reason: inspect.ReasonNoHelloWorks, when: causeIn(inspect.CauseReset, inspect.CauseCut), cure: Reconnect | Rerun},
	{reason: inspect.ReasonNoHelloWorks, cause: inspect.CauseSilent, cure: Rerun},
	{
		reason: inspect.ReasonNoHelloWorks,
		says:   "{server} accepts connections on {port}, but every TLS hello is {fate}, whatever its version, cipher suites, size or name",
		advice: "No setting in the client will help. See whether a server is running behind that port, with a certificate (a load balancer or port forward with no backend does this), and whether this machine's address is allowed there.",
	},
	{
		reason: inspect.ReasonNotRepeated, cure: Reconnect | Rerun,
		says:   "A TLS hello to {server} was {fate}, but the same hello was answered when it was sent again, so the fault comes and goes",
		advice: "{again} If it goes on, look for one bad server in a pool, a restart, or a limit on connections.",
	},
	{
		reason: inspect.ReasonPlainHTTP,
		says:   "{server} speaks plain HTTP on {port}, not TLS",
		advice: "Write http:// in the URL, or use the port that has TLS. If this one should have it, turn it on there (\"listen 443 ssl\" in nginx).",
	},
	{
		reason: inspect.ReasonHTTPFilter,
		says:   "A captive portal or web filter answered in the place of {server}, with plain HTTP (status {observed}) and not TLS",
		advice: "Sign in to this network in a browser, or ask for {host} to be allowed.",
	},
	{
		reason: inspect.ReasonOtherProtocol,
		says:   "{server} speaks {observed} on {port}, not TLS",
		advice: "Correct the port or the scheme in the URL.",
	},
	{
		reason: inspect.ReasonNoClientCertificate,
		says:   "{server} requires a client certificate (mutual TLS)[ from \"{observed}\"], and the client sent none",
		advice: "Give the client a certificate and key that the server accepts. If it cannot take one, use an endpoint without mutual TLS, or a local reverse proxy that adds it.",
	},
	{
		reason: inspect.ReasonBadClientCertificate,
		says:   "{server} rejected the client certificate that was sent (mutual TLS): it wants a current one[ from \"{observed}\"]",
		advice: "Check that the client certificate has not expired, is meant for client authentication, and is sent with its intermediates.",
	},
	{
		reason: inspect.ReasonLegacyRenegotiation,
		says:   "{server}, or a firewall that inspects TLS, lacks secure renegotiation (RFC 5746), which the client refuses as unsafe legacy renegotiation",
		advice: "Have that server or firewall updated, or TLS 1.3 turned on there. Until then, \"Options = UnsafeLegacyServerConnect\" in a file named by OPENSSL_CONF lets OpenSSL connect.",
	},
	{
		reason: inspect.ReasonWeakDH,
		says:   "{server} uses a weak Diffie-Hellman (DH) key of {observed}, too small for {clients}",
		advice: "Have the server use DH parameters of 2048 bits, or prefer ECDHE. Until then, leave DHE out of the client's cipher suites (DEFAULT:!DH), if the server has others.",
	},
	{
		reason: inspect.ReasonNoEMS,
		says:   "{server} speaks TLS 1.2 without the extended master secret extension, which a client in FIPS mode refuses",
		advice: "Have the server's TLS library updated, or TLS 1.3 turned on there.",
	},
	{
		reason: inspect.ReasonSHA1Handshake,
		says:   "{server} signs its key exchange with SHA-1, a signature algorithm too weak for {clients}",
		advice: "Have the server's TLS library updated, so that it signs with SHA-256.",
	},
	{
		reason: inspect.ReasonNoALPN, command: setVariable("GRPC_ENFORCE_ALPN_ENABLED", "false"),
		says:   "The client needs HTTP/2, and {server} selected no application protocol (ALPN), which gRPC refuses",
		advice: "Turn on HTTP/2 with ALPN at the server or its load balancer. Until then, GRPC_ENFORCE_ALPN_ENABLED=false lets Go's gRPC connect.",
	},
}
