package explain

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

func (s story) expected() cloud.Service {
	return cmp.Or(cloud.Service(s.ExpectedService), cloud.OfHost(s.Host))
}

func (s story) served() cloud.Service { return cloud.Service(s.ServedService) }

func (s story) wrongCertificate() string {
	wanted := s.name(cmp.Or(s.SNI, s.Host))
	expected, served := s.expected().Title(), s.served().Title()
	switch {
	case served != "" && expected != "" && served != expected:
		return s.server() + " served " + a(served) + " certificate for " + a(expected) + " host"
	case served != "":
		return s.server() + " served " + a(served) + " certificate that does not cover " + wanted
	case len(s.Names) > 0:
		return s.server() + " served a certificate for " + s.some(s.Names, s.NameCount) + ", not for " + wanted
	}
	return s.server() + " served a certificate that lists no names, so it does not cover " + wanted
}

// mendWrongCertificate gives the advice of the first cause that fits the evidence, the surest first.
func (s story) mendWrongCertificate() string {
	for _, cause := range []func() string{
		s.otherSNI, s.privateNameInURL, s.dottedBucket, s.addressInURL, s.staleHostsFile, s.catchAll, s.strayAddress,
		s.aliasOfOtherService, s.blockPage, s.missingEndpoint, s.wrongPrivateRecord, s.customDomain,
		s.wrongAtParent, s.badAddressInPool, s.wrongRecord,
	} {
		if advice := cause(); advice != "" {
			return sentences(
				when(s.content(), "No harm done if the client means to skip or change the name check. Otherwise:"),
				advice,
				when(s.Neighbour != "", s.server()+" is also the address of "+s.name(s.Neighbour)+"."))
		}
	}
	return ""
}

func (s story) otherSNI() string {
	return when(s.SNI != "" && s.SNI != s.Host, "The client connected to "+s.host()+" but asked for "+s.name(s.SNI)+
		": correct its server-name setting, or put the same name in the URL.")
}

func (s story) privateNameInURL() string {
	private, ok := cloud.ParsePrivate(s.Host)
	// Some other vendors' private-link names are meant for URLs.
	if !ok || s.expected() == "" && !s.covers(private.Public()) {
		return ""
	}
	return "Put " + s.name(private.Public()) + " in the URL. Certificates do not cover privatelink names, and DNS leads the usual name to the private endpoint."
}

// covers reports whether one of the certificate's first names fits host.
func (s story) covers(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.Contains(s.Names, host) || slices.Contains(s.Names, "*."+parent)
}

func (s story) dottedBucket() string {
	bucket, endpoint, ok := cloud.DottedBucket(s.Host)
	if !ok {
		return ""
	}
	return "A wildcard certificate cannot cover a bucket with a dot in its name. Use path-style addressing, with the host " + s.name(endpoint) +
		" and the bucket " + s.name(bucket) + " in the path" +
		when(s.expected() == cloud.AWSS3, " (addressing_style = path for the AWS CLI, use_path_style in Terraform's S3 backend)") + "."
}

func (s story) addressInURL() string {
	return when(s.Source == inspect.SourceLiteral,
		"Put a name that the certificate covers in the URL, or have the certificate issued for "+s.host()+" as well.")
}

func (s story) staleHostsFile() string {
	return when(s.Source == inspect.SourceHostsFile, "Remove or correct "+s.hostsLine()+", which sends "+s.host()+" to "+s.server()+".")
}

func (s story) catchAll() string {
	domain := s.name(s.SearchDomain)
	switch {
	case domain == "":
		return ""
	case s.expected() == "" && s.covers(s.Host+"."+s.SearchDomain):
		return "Put the full name, " + s.name(s.Host+"."+s.SearchDomain) + ", in the URL: the certificate does not cover the short one."
	}
	return "The name resolved only as " + s.name(s.Host+"."+s.SearchDomain) + ", probably through a catch-all record. Remove *." + domain +
		", take " + domain + " off the search list, or lower ndots (in resolv.conf, or a pod's dnsConfig)."
}

func (s story) strayAddress() string {
	i := slices.IndexFunc(s.Strays, func(record string) bool { return strings.HasSuffix(record, " "+s.Address) })
	if i < 0 || s.Source != inspect.SourceSystem {
		return ""
	}
	return "The address came from a stray record, " + quote(s.name(s.Strays[i])) + ". " + s.mendForwarder()
}

func (s story) aliasOfOtherService() string {
	if _, service := cloud.OfChain(s.Chain); s.expected().MayLeadTo(service) {
		return ""
	}
	return s.mendServiceMismatch()
}

func (s story) blockPage() string {
	return when(s.Inspector != "", s.name(s.Inspector)+" answered in the server's place, probably with a block or sign-in page. Ask its administrators to allow "+s.host()+".")
}

// missingEndpoint is the record of one storage service pointed at another's private endpoint.
func (s story) missingEndpoint() string {
	want, got := s.expected().Subresource(), s.served().Subresource()
	if want == "" || got == "" || want == got || s.public() && !s.throughPrivateZone() {
		return ""
	}
	return "Each storage service needs its own private endpoint, and this looks like the one for " + quote(got) +
		". Create one for the sub-resource " + quote(want) + " if there is none, and point " + s.record() + " at it."
}

func (s story) wrongPrivateRecord() string {
	return when(s.throughPrivateZone(), "Correct "+s.record()+": it must hold the address of this host's own private endpoint.")
}

func (s story) customDomain() string {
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

func (s story) wrongAtParent() string {
	return when(s.Address == "" && s.Parent != "", "The parent proxy "+s.name(s.Parent)+" chose the address. Ask its administrators what "+
		s.host()+" resolves to there, or go direct with --no-proxy "+s.host()+".")
}

func (s story) badAddressInPool() string {
	return when(s.BetterAddress != "" && s.Obstacle != inspect.ObstacleWouldGoPublic,
		"Remove "+s.server()+" from "+s.record()+". If it is not there, "+s.staleCache())
}

func (s story) wrongRecord() string {
	if s.expected() == "" {
		return "If " + s.server() + " is the right server, add " + s.host() + " to its certificate. If not, correct " + s.record() + ". " + s.runCheck()
	}
	return "Correct " + s.record() + when(!s.public(), ", most likely in a private DNS zone") + ". If the record is right, " + s.staleCache()
}

func (s story) staleCache() string {
	return "a cache is stale: flush " + s.resolver() + " and this machine (ipconfig /flushdns, resolvectl flush-caches)."
}

// public reports whether the address at fault is known to be public.
func (s story) public() bool {
	addr, err := netip.ParseAddr(s.Address)
	return err == nil && !dnscheck.Private(addr)
}

// end returns the name that owns the address records.
func (s story) end() string {
	if len(s.Chain) == 0 {
		return s.Host
	}
	return s.Chain[len(s.Chain)-1]
}

func (s story) throughPrivateZone() bool {
	_, ok := cloud.ParsePrivate(s.end())
	return ok
}

// record names the address record that the host leads to.
func (s story) record() string {
	kind := "A"
	if strings.Contains(s.Address, ":") {
		kind = "AAAA"
	}
	if private, ok := cloud.ParsePrivate(s.end()); ok {
		return "the " + kind + " record " + quote(s.name(private.Record)) + " in the zone " + s.name(private.Zone)
	}
	return "the " + kind + " record of " + s.name(s.end())
}
