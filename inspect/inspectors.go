package inspect

import (
	"crypto/x509"
	"strings"
)

// inspectors pairs a lower-case mark in an issuer's name with the product that decrypts TLS under it.
var inspectors = []struct{ mark, product string }{
	{"zscaler", "Zscaler"},
	{"netskope", "Netskope"},
	{"goskope", "Netskope"},
	{"palo alto", "Palo Alto Networks"},
	{"fortinet", "Fortinet FortiGate"},
	{"fortigate", "Fortinet FortiGate"},
	{"cisco umbrella", "Cisco Umbrella"},
	{"cisco secure access", "Cisco Secure Access"},
	{"blue coat", "Symantec Blue Coat"},
	{"bluecoat", "Symantec Blue Coat"},
	{"forcepoint", "Forcepoint"},
	{"websense", "Forcepoint"},
	{"check point", "Check Point"},
	{"sophos", "Sophos"},
	{"sonicwall", "SonicWall"},
	{"watchguard", "WatchGuard"},
	{"barracuda", "Barracuda"},
	{"mcafee web gateway", "Skyhigh Secure Web Gateway"},
	{"skyhigh", "Skyhigh Secure Web Gateway"},
	{"cato networks", "Cato Networks"},
	{"iboss", "iboss"},
	{"menlo security", "Menlo Security"},
	{"cloudflare for teams", "Cloudflare Gateway"},
	{"cloudflare managed g", "Cloudflare Gateway"},
	{"kaspersky", "Kaspersky"},
	{"eset ssl filter", "ESET"},
	{"avast", "Avast"},
	{"bitdefender", "Bitdefender"},
	{"mitmproxy", "mitmproxy"},
	{"fiddler", "Fiddler"},
	{"charles proxy", "Charles"},
	{"portswigger", "Burp Suite"},
}

func inspectorOf(chain []*x509.Certificate) string {
	for _, certificate := range chain {
		issuer := strings.ToLower(certificate.Issuer.String())
		for _, inspector := range inspectors {
			if strings.Contains(issuer, inspector.mark) {
				return inspector.product
			}
		}
	}
	return ""
}
