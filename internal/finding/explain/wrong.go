package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

func (s writer) expected() cloud.Service {
	return cmp.Or(cloud.Service(s.ExpectedService), cloud.OfHost(s.Host))
}

func (s writer) served() cloud.Service { return cloud.Service(s.ServedService) }

func (s writer) wrongCertificate() string {
	wanted := s.name(cmp.Or(s.SNI, s.Host))
	expected, served := s.expected().Title(), s.served().Title()
	switch {
	case s.fallbackOf() != "":
		return s.server() + " served the default certificate of " + s.fallbackOf() + ", which has none of its own for " + wanted
	case served != "" && expected != "" && served != expected:
		return s.server() + " served " + a(served) + " certificate for " + a(expected) + " host"
	case served != "":
		return s.server() + " served " + a(served) + " certificate that does not cover " + wanted
	case s.commonNameOnly():
		return s.server() + " served a certificate that has " + wanted + " only as its Common Name, with no subject alternative name: Go, browsers and current Python refuse that, though curl does not"
	case len(s.Names) > 0:
		return s.server() + " served a certificate for " + s.some(s.Names, s.NameCount) + ", not for " + wanted
	}
	return s.server() + " served a certificate that lists no names, so it does not cover " + wanted
}

// adviseWrongCertificate gives the advice of the first cause that fits the evidence, the surest first.
func (s writer) adviseWrongCertificate() string {
	for _, cause := range []func() string{
		s.noAlternativeName, s.otherSNI, s.missingIngressCertificate, s.privateNameInURL, s.dottedBucket, s.addressInURL, s.staleHostsFile,
		s.shortNameInURL, s.catchAll, s.strayAddress, s.aliasOfOtherService, s.blockPage, s.missingEndpoint,
		s.wrongPrivateRecord, s.customDomain, s.wrongAtParent, s.staleProvidersRecord, s.badAddressInPool, s.wrongRecord,
	} {
		if advice := cause(); advice != "" {
			return sentences(
				when(s.clientAccepted(), "Ignore this if the client is meant to skip the name check."),
				advice,
				when(s.Neighbour != "", s.server()+" is also the address of "+s.name(s.Neighbour)+"."))
		}
	}
	return ""
}

// fallbacks holds ingress controllers by the subject of the certificate that they serve for a host with none.
var fallbacks = map[string]string{"Kubernetes Ingress Controller Fake Certificate": "ingress-nginx", "TRAEFIK DEFAULT CERT": "Traefik"}

func (s writer) fallbackOf() string {
	subject, _, _ := strings.Cut(s.Issuer, " (")
	return fallbacks[subject]
}

func (s writer) missingIngressCertificate() string {
	return when(s.fallbackOf() != "", "See that the ingress lists "+s.host()+" under tls, and that its secret exists in the same namespace with a certificate for that name.")
}

// commonNameOnly reports whether the certificate's one name fits, which means that it is in the wrong field.
func (s writer) commonNameOnly() bool { return s.NameCount == 1 && s.covers(cmp.Or(s.SNI, s.Host)) }

func (s writer) noAlternativeName() string {
	return when(s.commonNameOnly(), "Issue the certificate again with "+s.host()+" as a subject alternative name (subjectAltName).")
}

func (s writer) otherSNI() string {
	return when(s.SNI != "" && s.SNI != s.Host, "The client connected to "+s.host()+" but asked for "+s.name(s.SNI)+
		": correct its server-name setting, or put the same name in the URL.")
}

func (s writer) privateNameInURL() string {
	private, ok := cloud.ParsePrivate(s.Host)
	if !ok || private.InURL {
		return ""
	}
	return "Put " + s.name(private.Public()) + " in the URL. Certificates do not cover privatelink names, and DNS leads the usual name to the private endpoint."
}

// covers reports whether one of the certificate's first names fits host.
func (s writer) covers(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.Contains(s.Names, host) || slices.Contains(s.Names, "*."+parent)
}

func (s writer) dottedBucket() string {
	bucket, endpoint, ok := cloud.DottedBucket(s.Host)
	if !ok || !s.expected().MayLeadTo(s.served()) {
		return ""
	}
	return "A wildcard certificate cannot cover a bucket with a dot in its name. Use path-style addressing, with the host " + s.name(endpoint) +
		" and the bucket " + s.name(bucket) + " in the path" +
		when(s.expected() == cloud.AWSS3, " (addressing_style = path for the AWS CLI, use_path_style in Terraform's S3 backend)") + "."
}

func (s writer) addressInURL() string {
	return when(s.Source == inspect.SourceLiteral || s.thisMachine(),
		"Put a name that the certificate covers in the URL, or have the certificate issued for "+s.host()+" as well.")
}

func (s writer) staleHostsFile() string {
	return when(s.Source == inspect.SourceHostsFile, "Remove or correct "+s.hostsLine()+", which sends "+s.host()+" to "+s.server()+".")
}

func (s writer) shortNameInURL() string {
	return when(s.SearchDomain != "" && s.expected() == "" && s.covers(s.fullName()),
		"Put the full name, "+s.name(s.fullName())+", in the URL: the certificate does not cover the short one.")
}

func (s writer) catchAll() string {
	// Single labels and Kubernetes services are meant to be completed.
	if s.SearchDomain == "" || !strings.Contains(s.Host, ".") || strings.HasSuffix(s.SearchDomain, "cluster.local") {
		return ""
	}
	domain := s.name(s.SearchDomain)
	return "The name resolved as " + s.name(s.fullName()) + ", probably through a catch-all record. Remove *." + domain +
		", take " + domain + " off the search list, or lower ndots (in resolv.conf, or a pod's dnsConfig)."
}

func (s writer) strayAddress() string {
	i := slices.IndexFunc(s.Strays, func(record string) bool { return strings.HasSuffix(record, " "+s.Address) })
	if i < 0 || s.Source != inspect.SourceSystem {
		return ""
	}
	return "The address came from a stray record, " + quote(s.name(s.Strays[i])) + ". " + s.adviseForwarder()
}

func (s writer) aliasOfOtherService() string {
	if _, service := cloud.OfChain(s.Chain); s.expected().MayLeadTo(service) {
		return ""
	}
	return s.adviseServiceMismatch()
}

func (s writer) blockPage() string {
	return when(s.Inspector != "", s.name(s.Inspector)+" answered in the server's place, probably with a block or sign-in page. Ask its administrators to allow "+s.host()+".")
}

// missingEndpoint is the record of one storage service pointed at another's private endpoint.
func (s writer) missingEndpoint() string {
	want, got := s.expected().Subresource(), s.served().Subresource()
	endpointExists := s.BetterAddress != "" && !public(s.BetterAddress)
	if want == "" || got == "" || want == got || s.providersRecord() || endpointExists {
		return ""
	}
	return "Each storage service needs its own private endpoint, and this looks like the one for " + quote(got) +
		". Create one for the sub-resource " + quote(want) + " if there is none, and point " + s.record() + " at it."
}

func (s writer) wrongPrivateRecord() string {
	return when(s.throughPrivateZone(), "Correct "+s.record()+": it must hold the address of this host's own private endpoint.")
}

func (s writer) customDomain() string {
	hop, service := cloud.OfChain(s.Chain)
	if s.expected() != "" || service == "" || service != s.served() {
		return ""
	}
	// The first recognised hop is the name that the service gave its customer.
	if i := slices.IndexFunc(s.Chain, func(name string) bool { return cloud.OfHost(name) == service }); i >= 0 {
		hop = s.Chain[i]
	}
	return s.host() + " is an alias of " + s.name(hop) + ", and " + service.Title() +
		" has no certificate for it. Use the service's own name in the URL, or put a CDN with your certificate in front."
}

func (s writer) wrongAtParent() string {
	return when(s.Address == "" && s.Parent != "", "The parent proxy "+s.name(s.Parent)+" chose the address. Ask its administrators what "+
		s.host()+" resolves to there, or go direct with --no-proxy "+s.host()+".")
}

func (s writer) staleProvidersRecord() string {
	return when(s.providersRecord(), "The cloud provider keeps this record, so a cache is probably stale: "+s.flush()+
		". If the address comes back, look for a zone or rule there that overrides "+s.name(s.end())+".")
}

func (s writer) badAddressInPool() string {
	return when(s.BetterAddress != "" && s.Obstacle != inspect.ObstacleWouldGoPublic,
		"Remove "+s.server()+" from "+s.record()+". If it is not there, a cache is stale: "+s.flush()+".")
}

func (s writer) wrongRecord() string {
	if s.expected() == "" {
		return "If " + s.server() + " is the right server, add " + s.host() + " to its certificate. If not, correct " + s.record() + "."
	}
	return "Correct " + s.record() + ", most likely in a private DNS zone. If the record is right, a cache is stale: " + s.flush() + "."
}

func (s writer) flush() string {
	return "flush this machine's and that of " + cmp.Or(when(s.Resolver != "", s.resolver()), "its DNS server")
}
