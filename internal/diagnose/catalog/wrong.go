package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

const (
	adviseAlias       = "Correct the CNAME record of {alias}, which points at {alias's target}. Look for a private zone or a forwarding rule at {resolver} that overrides it, then flush that resolver's cache."
	advisePrivateName = "[Put {public name} in the URL. Certificates do not cover privatelink names, and DNS leads the usual name to the private endpoint.]"
)

// wrongCertificateRows has what was served, and then why, the surest cause first.
var wrongCertificateRows = ofKind(inspect.WrongCertificate, []row{
	{when: has("ingress"), says: "{server} served the default certificate of {ingress}, which has none of its own for {sni}"},
	{when: servesOtherService, says: "{server} served {a served} certificate for {a service} host"},
	{when: has("served"), says: "{server} served {a served} certificate that does not cover {sni}"},
	{
		when:   commonNameOnly,
		says:   "{server} served a certificate that has {sni} only as its Common Name, with no subject alternative name: Go, browsers and current Python refuse that, though curl does not",
		advice: "Issue the certificate again with {host} as a subject alternative name (subjectAltName).",
	},
	{when: has("first names"), says: "{server} served a certificate for {names}, not for {sni}"},
	{says: "{server} served a certificate that lists no names, so it does not cover {sni}"},

	{
		when:   func(f finding) bool { return f.SNI != "" && f.SNI != f.Host },
		advice: "The client connected to {host} but asked for {sni}: correct its server-name setting, or put the same name in the URL.",
	},
	{when: has("ingress"), advice: "See that the ingress lists {host} under tls, and that its secret exists in the same namespace with a certificate for that name."},
	{when: has("public name"), advice: advisePrivateName},
	{
		when: func(f finding) bool { return has("bucket")(f) && expected(f).MayLeadTo(served(f)) },
		advice: "A wildcard certificate cannot cover a bucket with a dot in its name. Use path-style addressing, with the host {bucket's host} and the bucket {bucket} in the path" +
			"[aws: (addressing_style = path for the AWS CLI, use_path_style in Terraform's S3 backend)].",
	},
	{
		when:   func(f finding) bool { return f.Source == inspect.SourceLiteral || thisMachine(f) },
		advice: "Put a name that the certificate covers in the URL, or have the certificate issued for {host} as well.",
	},
	{when: fromHostsFile, advice: "Remove or correct {hosts line}, which sends {host} to {server}."},
	{
		when:   func(f finding) bool { return f.SearchDomain != "" && expected(f) == "" && covers(f, fullName(f)) },
		advice: "Put the full name, {full name}, in the URL: the certificate does not cover the short one.",
	},
	{
		// Single labels and Kubernetes services are meant to be completed.
		when: func(f finding) bool {
			return f.SearchDomain != "" && strings.Contains(f.Host, ".") && !strings.HasSuffix(f.SearchDomain, "cluster.local")
		},
		advice: "The name resolved as {full name}, probably through a catch-all record. Remove *.{search domain}, take {search domain} off the search list, " +
			"or lower ndots (in resolv.conf, or a pod's dnsConfig).",
	},
	{when: has("stray address"), advice: `The address came from a stray record, "{stray address}". ` + adviseForwarder},
	{when: func(f finding) bool { _, service := cloud.OfChain(f.Chain); return !expected(f).MayLeadTo(service) }, advice: adviseAlias},
	{when: has("inspector"), advice: "{inspector} answered in the server's place, probably with a block or sign-in page. Ask its administrators to allow {host}."},
	{
		when: lacksEndpoint,
		advice: `Each storage service needs its own private endpoint, and this looks like the one for "{served endpoint}". ` +
			`Create one for the sub-resource "{endpoint}" if there is none, and point {record} at it.`,
	},
	{when: inPrivateZone, advice: "Correct {record}: it must hold the address of this host's own private endpoint."},
	{
		when:   has("service's name"),
		advice: "{host} is an alias of {service's name}, and {served} has no certificate for it. Use the service's own name in the URL, or put a CDN with your certificate in front.",
	},
	{
		when:   func(f finding) bool { return f.Address == "" && f.Parent != "" },
		advice: "{Parent} chose the address. Ask its administrators what {host} resolves to there, or go direct with --no-proxy {host}.",
	},
	{
		when: providersRecord, command: flushDNS,
		advice: "The cloud provider keeps this record, so a cache is probably stale: {flush}. If the address comes back, look for a zone or rule there that overrides {chain's end}.",
	},
	{
		when: func(f finding) bool { return f.BetterAddress != "" && f.Obstacle != inspect.ObstacleWouldGoPublic }, command: flushDNS,
		advice: "Remove {server} from {record}. If it is not there, a cache is stale: {flush}.",
	},
	{when: has("service"), command: flushDNS, advice: "Correct {record}, most likely in a private DNS zone. If the record is right, a cache is stale: {flush}."},
	{advice: "If {server} is the right server, add {host} to its certificate. If not, correct {record}."},
})

func ofKind(kind inspect.Kind, rows []row) []row {
	for i := range rows {
		rows[i].kind = kind
	}
	return rows
}

// ingresses holds controllers by the subject of the certificate that they serve for a host with none.
var ingresses = map[string]string{"Kubernetes Ingress Controller Fake Certificate": "ingress-nginx", "TRAEFIK DEFAULT CERT": "Traefik"}

func ingressOf(f finding) string {
	subject, _, _ := strings.Cut(f.Issuer, " (")
	return ingresses[subject]
}

func servesOtherService(f finding) bool {
	return has("served")(f) && has("service")(f) && served(f).Title() != expected(f).Title()
}

// commonNameOnly reports whether the certificate's one name fits, which means that it is in the wrong field.
func commonNameOnly(f finding) bool { return f.NameCount == 1 && covers(f, cmp.Or(f.SNI, f.Host)) }

// covers reports whether one of the certificate's first names fits host.
func covers(f finding, host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.Contains(f.Names, host) || slices.Contains(f.Names, "*."+parent)
}

// strayAddress returns the stray record that gave the system the address.
func strayAddress(f finding) string {
	i := slices.IndexFunc(f.Strays, func(record string) bool { return strings.HasSuffix(record, " "+f.Address) })
	if i < 0 || f.Source != inspect.SourceSystem {
		return ""
	}
	return f.Strays[i]
}

// lacksEndpoint finds the record of one storage service pointed at another's private endpoint.
func lacksEndpoint(f finding) bool {
	want, got := expected(f).Subresource(), served(f).Subresource()
	exists := f.BetterAddress != "" && !isPublic(f.BetterAddress)
	return want != "" && got != "" && want != got && !providersRecord(f) && !exists
}

// servicesOwnName returns, for a custom domain, the first hop of the service that answered: the name that it gave its customer.
func servicesOwnName(f finding) string {
	if _, service := cloud.OfChain(f.Chain); expected(f) == "" && service != "" && service == served(f) {
		return nth(slices.DeleteFunc(slices.Clone(f.Chain), func(hop string) bool { return cloud.OfHost(hop) != service }), 0)
	}
	return ""
}
