package inspect

// A Diagnosis says why a fault happened, where a [Cause] says how it showed
// itself. It comes from an experiment, or from a look at the certificate or this machine.
type Diagnosis struct {
	Reason Reason `json:"reason,omitempty"`
	// Observed is the fact that the reason rests on, such as a version, a cipher suite or a subnet.
	Observed string `json:"observed,omitempty"`
	// Offered is what the client offered instead.
	Offered string `json:"offered,omitempty"`
	// RefusedBy names the kinds of client that fail, where clients differ.
	RefusedBy string `json:"refused_by,omitempty"`
}

// A Reason is the root of a fault.
type Reason string

// Reasons for a server to refuse a hello.
const (
	ReasonOldServer         Reason = "old_server"          // it speaks only a TLS version below the client's
	ReasonOldClient         Reason = "old_client"          // it requires a TLS version above the client's
	ReasonTLS13Intolerance  Reason = "tls13_intolerance"   // it fails on an offer of TLS 1.3, and works without
	ReasonNoSharedCipher    Reason = "no_shared_cipher"    // Observed is one that it takes
	ReasonNoSharedGroup     Reason = "no_shared_group"     // Observed is one that it takes
	ReasonNoSharedSignature Reason = "no_shared_signature" // the client cannot verify its kind of key
	ReasonNoSharedALPN      Reason = "no_shared_alpn"      // it refuses the client's application protocols
	ReasonNeedsEMS          Reason = "needs_ems"           // it requires the extended master secret (RFC 7627)
	ReasonNeedsSNI          Reason = "needs_sni"           // it requires a server name
	ReasonUnknownName       Reason = "unknown_name"        // it sends an alert for this name, and answers another
	ReasonNameFiltered      Reason = "name_filtered"       // hellos with this name are dropped, and others answered
	ReasonNoHelloWorks      Reason = "no_hello_works"      // every variation failed too
	ReasonNotRepeated       Reason = "not_repeated"        // the same hello was answered when it was sent again
	ReasonPlainHTTP         Reason = "plain_http"          // the port speaks HTTP
	ReasonHTTPFilter        Reason = "http_filter"         // a portal or a filter answered; Observed is the status
	ReasonOtherProtocol     Reason = "other_protocol"      // Observed names it

	ReasonNoClientCertificate  Reason = "no_client_certificate"  // Observed is an issuer that the server accepts
	ReasonBadClientCertificate Reason = "bad_client_certificate" // the same
)

// Reasons for a client to refuse a server.
const (
	ReasonLegacyRenegotiation Reason = "legacy_renegotiation" // no secure renegotiation (RFC 5746)
	ReasonWeakDH              Reason = "weak_dh"              // Observed is the group's size
	ReasonNoEMS               Reason = "no_ems"               // no extended master secret (RFC 7627)
	ReasonSHA1Handshake       Reason = "sha1_handshake"       // the key exchange is signed with SHA-1 or MD5
	ReasonNoALPN              Reason = "no_alpn"              // the client needs HTTP/2, and the server did not select it
	ReasonClientDistrusts     Reason = "client_distrusts"     // this machine trusts a chain that the client refused; Observed may name its trust variables

	ReasonWeakKey              Reason = "weak_key"
	ReasonWeakSignature        Reason = "weak_signature"
	ReasonKeyUsage             Reason = "key_usage"
	ReasonBroadWildcard        Reason = "broad_wildcard"        // a wildcard right below a top-level domain
	ReasonRevoked              Reason = "revoked"               // the server's stapled OCSP response says so
	ReasonBadStaple            Reason = "bad_staple"            // that response is out of date, does not verify, or is required and missing
	ReasonNonconforming        Reason = "nonconforming"         // it breaks a rule of RFC 5280 that only strict clients enforce
	ReasonExpiredExtra         Reason = "expired_extra"         // the server also sends an expired certificate that is not needed
	ReasonNegativeSerial       Reason = "negative_serial"       // which Go cannot parse
	ReasonMalformedCertificate Reason = "malformed_certificate" // Observed is Go's parse error
	ReasonCertificateVaries    Reason = "certificate_varies"    // one address serves a good certificate on some connections only
)

// Reasons in this machine, its resolver or its path.
const (
	ReasonPathMTU       Reason = "path_mtu"       // large packets are dropped in silence
	ReasonNoRoots       Reason = "no_roots"       // the trust store is empty
	ReasonExpiredRoot   Reason = "expired_root"   // the trusted root, in Observed, has expired
	ReasonSubnetOverlap Reason = "subnet_overlap" // a local bridge, in Observed, claims the address
	ReasonNoRoute       Reason = "no_route"       // the routing table has no way to the address
	ReasonOffNetwork    Reason = "off_network"    // a private address leaves by the default route's interface, in Observed
	ReasonInternalHost  Reason = "internal_host"  // a parent proxy was asked for a host that has a private address here

	ReasonDNSFilter         Reason = "dns_filter"          // the answer is a filter's
	ReasonNoResolver        Reason = "no_resolver"         // no DNS server is configured
	ReasonResolverStopped   Reason = "resolver_stopped"    // nothing listens at the DNS server's address
	ReasonResolversDisagree Reason = "resolvers_disagree"  // a later server, in Observed, knows a name that the first denies
	ReasonDeadFirstResolver Reason = "dead_first_resolver" // look-ups wait for silent servers, in Observed
	ReasonDNSSEC            Reason = "dnssec"              // the name resolves only with validation switched off
)

// Reasons that an error itself shows.
const (
	ReasonAliasLoop         Reason = "alias_loop"          // the CNAME records lead to no address
	ReasonResolverRefuses   Reason = "resolver_refuses"    // REFUSED
	ReasonParentCannotReach Reason = "parent_cannot_reach" // a 5xx, or the like from SOCKS
	ReasonParentPlainHTTP   Reason = "parent_plain_http"   // an https:// parent speaks no TLS
	ReasonUnknownPrincipal  Reason = "unknown_principal"   // Kerberos does not know the parent's name
	ReasonPACOutOfReach     Reason = "pac_out_of_reach"    // the PAC file, or the DNS that it asks, cannot be reached
)

// Reasons that the rest of a run shows.
const (
	ReasonIdleDropped     Reason = "idle_dropped"     // the connection had been idle for Took
	ReasonConnectionLimit Reason = "connection_limit" // connections failed only while Open others were open
	ReasonWorkedEarlier   Reason = "worked_earlier"   // the host had worked Took before
)

// Reasons that a command's words show, beside a tunnel that fits them.
const (
	ReasonRenegotiation Reason = "renegotiation" // the server asked for a second handshake, and the client refused
	ReasonRateLimited   Reason = "rate_limited"  // the server turned a request away as one too many
	ReasonWebPage       Reason = "web_page"      // HTML came where data was due
)

// Place says where the fault lies: "machine", "dns", "path", "server", "certificate" or "client". It is empty if there is no reason.
func (d Diagnosis) Place() string {
	switch d.Reason {
	case "":
		return ""
	case ReasonNoRoots, ReasonExpiredRoot, ReasonSubnetOverlap, ReasonNoRoute, ReasonInternalHost, ReasonParentPlainHTTP, ReasonUnknownPrincipal:
		return "machine"
	case ReasonDNSFilter, ReasonNoResolver, ReasonResolverStopped, ReasonResolversDisagree, ReasonDeadFirstResolver, ReasonDNSSEC, ReasonAliasLoop, ReasonResolverRefuses:
		return "dns"
	case ReasonPathMTU, ReasonOffNetwork, ReasonNameFiltered, ReasonHTTPFilter, ReasonParentCannotReach, ReasonPACOutOfReach,
		ReasonIdleDropped, ReasonConnectionLimit, ReasonWorkedEarlier:
		return "path"
	case ReasonOldClient, ReasonNeedsEMS, ReasonNeedsSNI, ReasonNoClientCertificate, ReasonBadClientCertificate, ReasonClientDistrusts:
		return "client"
	case ReasonWeakKey, ReasonWeakSignature, ReasonKeyUsage, ReasonBroadWildcard, ReasonRevoked, ReasonBadStaple, ReasonNonconforming, ReasonExpiredExtra,
		ReasonNegativeSerial, ReasonMalformedCertificate, ReasonCertificateVaries:
		return "certificate"
	}
	return "server"
}
