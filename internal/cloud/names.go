package cloud

import "strings"

// privateLabel marks the names that Azure Private Link puts between a host and its address.
const privateLabel = ".privatelink."

// A PrivateName is a record in one of Azure's private-link zones.
type PrivateName struct {
	Record  string // "acct"
	Zone    string // "privatelink.blob.core.windows.net"
	Service Service
	// Shared marks a zone that public DNS leads every customer through. It is no sign of a private endpoint.
	Shared bool
	// InURL marks a name that clients are meant to use as it stands.
	InURL bool
}

// HasPrivateLabel reports whether name looks like a private-link name of any vendor.
func HasPrivateLabel(name string) bool { return strings.Contains(name, privateLabel) }

// ParsePrivate splits a name in a zone that Azure documents. It reports false for any other name: other vendors use the word too.
func ParsePrivate(name string) (PrivateName, bool) {
	record, domain, _ := strings.Cut(strings.ToLower(name), privateLabel)
	owner := azureZone(domain)
	if record == "" || owner == nil {
		return PrivateName{}, false
	}
	p := PrivateName{Record: record, Zone: privateLabel[1:] + domain, Service: owner.service, Shared: owner.use == everybody, InURL: owner.use == inURL}
	// A private Kubernetes cluster has a zone of its own, one label further down.
	if cluster, subzone := cutLastLabel(record); p.InURL && cluster != "" {
		p.Record, p.Zone = cluster, subzone+"."+p.Zone
	}
	return p, true
}

// Public returns the name that clients must use, and that certificates cover.
func (p PrivateName) Public() string {
	if p.InURL {
		return p.Record + "." + p.Zone
	}
	domain := strings.TrimPrefix(p.Zone, privateLabel[1:])
	if rest, ok := strings.CutPrefix(domain, "vaultcore."); ok {
		domain = "vault." + rest
	}
	return p.Record + "." + domain
}

// DottedBucket splits a virtual-hosted S3 or Cloud Storage host whose bucket has
// a dot in its name. A wildcard covers one label, so no certificate fits such a host.
func DottedBucket(host string) (bucket, endpoint string, ok bool) {
	// Names of VPC endpoints and of multi-region access points have more labels by design, and certificates to match.
	if strings.Contains(host, ".vpce.amazonaws.") || strings.Contains(host, ".accesspoint.s3-global.") {
		return "", "", false
	}
	for _, service := range []Service{AWSS3, GCPStorage} {
		e := service.entry()
		if bucket, ok := e.claims(host); ok && strings.Contains(bucket, ".") {
			return bucket, host[len(bucket)+1:], true
		}
	}
	return "", "", false
}
