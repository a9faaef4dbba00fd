package cloud

import "strings"

// privateLabel marks the names that Azure Private Link puts between a host and its address.
const privateLabel = ".privatelink."

// A PrivateName is a record in a private-link zone.
type PrivateName struct {
	Record string // "acct"
	Zone   string // "privatelink.blob.core.windows.net"
}

// ParsePrivate splits a name in a private-link zone. It reports false for any other name.
func ParsePrivate(name string) (PrivateName, bool) {
	record, domain, ok := strings.Cut(strings.ToLower(name), privateLabel)
	// In www.privatelink.com the label is somebody's own domain.
	if !ok || record == "" || !strings.Contains(domain, ".") {
		return PrivateName{}, false
	}
	return PrivateName{Record: record, Zone: privateLabel[1:] + domain}, true
}

// Public returns the name that clients must use, and that certificates cover.
func (p PrivateName) Public() string {
	domain := strings.TrimPrefix(p.Zone, privateLabel[1:])
	if rest, ok := strings.CutPrefix(domain, "vaultcore."); ok {
		domain = "vault." + rest
	}
	return p.Record + "." + domain
}

// DottedBucket splits a virtual-hosted S3 or Cloud Storage host whose bucket has
// a dot in its name. A wildcard covers one label, so no certificate fits such a host.
func DottedBucket(host string) (bucket, endpoint string, ok bool) {
	// Names of VPC endpoints have more labels by design, and certificates to match.
	if strings.Contains(host, ".vpce.amazonaws.") {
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
