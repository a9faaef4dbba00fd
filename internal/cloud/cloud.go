// Package cloud recognises cloud services by name: in a host, a CNAME hop or a
// certificate. It never judges by address, since private endpoints and
// zero-trust clients hand out addresses of their own.
package cloud

import (
	"cmp"
	"slices"
	"strings"
)

// A Service is the id of a cloud service, such as "azure-blob". It is empty for an unknown one.
type Service string

// minShare is the least part of a certificate's names, one in so many, that must
// belong to a service. A CDN's certificate that lists one storage host is not a storage certificate.
const minShare = 4

// OfHost returns the service of a host, a CNAME hop or one name of a certificate, in any letter case.
func OfHost(host string) Service {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	for i := range catalogue {
		if _, ok := catalogue[i].claims(host); ok {
			return catalogue[i].service
		}
	}
	return cmp.Or(ofAzureHost(host), ofEndpoint(host))
}

// OfNames returns the service that a certificate with these names is for: the
// one that has most of the names that are recognised, and a fair share of all.
func OfNames(sans []string) Service {
	votes, recognised := map[Service]int{}, 0
	for _, name := range sans {
		if service := OfHost(name); service != "" {
			votes[service]++
			recognised++
		}
	}
	for service, n := range votes {
		if 2*n > recognised && minShare*n >= len(sans) {
			return service
		}
	}
	return ""
}

// OfChain returns the last recognised hop of a CNAME chain, and its service.
// Chains often go on from there into names that many services share.
func OfChain(chain []string) (hop string, service Service) {
	for _, hop := range slices.Backward(chain) {
		if service := OfHost(hop); service != "" {
			return hop, service
		}
	}
	return "", ""
}

// Title returns the service's name as people know it, or "" for an unknown one.
func (s Service) Title() string { return cmp.Or(s.entry().title, otherTitle(s)) }

// Subresource returns what a private endpoint must target to serve an Azure
// Storage service, such as "dfs". It is "" for every other service.
func (s Service) Subresource() string { return s.entry().subresource }

// MayLeadTo reports whether it is normal for a host of s to be an alias of a name of other.
// Only the catalogue's services have chains that are known, so any other may lead anywhere.
func (s Service) MayLeadTo(other Service) bool {
	return s.entry().service == "" || other == "" || s == other || s.entry().runsOn == other
}

func (s Service) entry() entry {
	for i := range catalogue {
		if catalogue[i].service == s {
			return catalogue[i]
		}
	}
	return entry{}
}

// claims reports whether name is the entry's, and returns the labels before the
// service's own: the account, vault or bucket.
func (e *entry) claims(name string) (tenant string, ok bool) {
	for _, domain := range e.domains {
		rest, ok := strings.CutSuffix(name, domain)
		if !ok || !strings.HasSuffix(rest, ".") {
			continue
		}
		for _, pattern := range e.patterns {
			if tenant, ok := cutPattern(rest[:len(rest)-1], pattern); ok {
				return tenant, true
			}
		}
	}
	return "", false
}

// cutPattern takes the labels that match pattern off the end of name.
func cutPattern(name, pattern string) (rest string, ok bool) {
	for pattern != "" {
		var label, want string
		name, label = cutLastLabel(name)
		pattern, want = cutLastLabel(pattern)
		if !matches(label, want) {
			return "", false
		}
	}
	return name, true
}

func cutLastLabel(name string) (rest, label string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

func matches(label, want string) bool {
	if want == "REGION" {
		return isRegion(label)
	}
	if prefix, wild := strings.CutSuffix(want, "*"); wild {
		return label != "" && strings.HasPrefix(label, prefix)
	}
	return label == want
}

// isRegion accepts "eu-west-1" and "us-gov-east-1", but neither "s3-eu-west-1" nor "compute-1".
func isRegion(label string) bool {
	area := strings.TrimRight(label, "0123456789")
	return area != label && strings.HasSuffix(area, "-") && strings.Count(area, "-") >= 2 &&
		!strings.ContainsAny(area, "0123456789")
}

// StoresData reports whether a name is that of a storage or vault service, or a domain that holds little else.
func StoresData(name string) bool {
	return slices.Contains(azureStorage, name) || slices.ContainsFunc([]string{name, "tenant." + name}, func(host string) bool {
		return slices.Contains([]Service{
			AzureBlob, AzureDFS, AzureTable, AzureQueue, AzureFile, AzureWeb, AzureKeyVault, AzureManagedHSM,
			AWSS3, AWSSecretsManager, AWSKMS, GCPStorage, GCPSecretManager,
		}, OfHost(host))
	})
}
