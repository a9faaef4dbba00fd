package catalog

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func reasonExamples() []example {
	const address = "10.1.0.4"
	of := func(kind inspect.Kind, cause inspect.Cause) func(inspect.Reason, string, ...string) example {
		return func(reason inspect.Reason, observed string, words ...string) example {
			e := evidence{Address: address, Cause: cause, Diagnosis: inspect.Diagnosis{Reason: reason, Observed: observed}}
			switch {
			case kind == inspect.DNSFailure:
				e.Address, e.Provenance = "", via()
			case reason == inspect.ReasonOldClient:
				e.Offered = "TLS 1.0"
			}
			return example{string(reason), failed(kind, site, e), words}
		}
	}
	alert, reset := of(inspect.HandshakeFailed, inspect.CauseServerAlert), of(inspect.HandshakeFailed, inspect.CauseReset)
	refused, notTLS := of(inspect.HandshakeFailed, inspect.CauseClientAlert), of(inspect.HandshakeFailed, inspect.CauseNotTLS)
	unreachable, lookup := of(inspect.HandshakeFailed, inspect.CauseUnreachable), of(inspect.DNSFailure, inspect.CauseResolverError)
	because := func(reason inspect.Reason) inspect.Diagnosis { return inspect.Diagnosis{Reason: reason} }
	stopped := func(source inspect.Source) inspect.Finding {
		from := inspect.Provenance{Source: source, Resolver: "10.0.0.2:53"}
		return failed(inspect.DNSFailure, site, evidence{Cause: inspect.CauseResolverSilent, Provenance: from, Diagnosis: because(inspect.ReasonResolverStopped)})
	}
	return []example{
		alert(inspect.ReasonOldServer, "TLS 1.0", "above TLS 1.0"),
		alert(inspect.ReasonOldClient, "TLS 1.3", "above TLS 1.0", "TLS 1.3"),
		reset(inspect.ReasonTLS13Intolerance, "", "--tls-max 1.2"),
		alert(inspect.ReasonNoSharedCipher, "TLS_RSA_WITH_AES_256_GCM_SHA384", "cipher suites", "tlsrsakex=1"),
		alert(inspect.ReasonNoSharedGroup, "P-521", "P-521"),
		alert(inspect.ReasonNoSharedSignature, "", "signature algorithms"),
		alert(inspect.ReasonNoSharedALPN, "", "ALPN: none"),
		alert(inspect.ReasonNeedsEMS, "", "extended master secret"),
		alert(inspect.ReasonNeedsSNI, "", "SNI"),
		alert(inspect.ReasonUnknownName, "", "(SNI) "+site),
		reset(inspect.ReasonNameFiltered, "", "are reset", "firewall"),
		reset(inspect.ReasonNoHelloWorks, "", "every TLS hello is reset"),
		reset(inspect.ReasonNotRepeated, "", "--rerun"),
		notTLS(inspect.ReasonPlainHTTP, "", "http://"),
		notTLS(inspect.ReasonHTTPFilter, "302", "captive portal", "302"),
		notTLS(inspect.ReasonOtherProtocol, "SSH", "speaks SSH"),
		alert(inspect.ReasonNoClientCertificate, "Devices CA", `from "Devices CA", and the client sent none`),
		alert(inspect.ReasonBadClientCertificate, "", "rejected the client certificate"),
		refused(inspect.ReasonLegacyRenegotiation, "", "RFC 5746"),
		refused(inspect.ReasonWeakDH, "1024 bits", "1024 bits"),
		refused(inspect.ReasonNoEMS, "", "FIPS"),
		refused(inspect.ReasonSHA1Handshake, "", "SHA-1"),
		refused(inspect.ReasonNoALPN, "", "gRPC"),
		refused(inspect.ReasonWeakKey, "the server's certificate has a weak 1024-bit RSA key", "1024-bit"),
		refused(inspect.ReasonWeakSignature, "the server's certificate has a weak SHA-1 signature", "SHA-256"),
		refused(inspect.ReasonKeyUsage, "the server's certificate lacks serverAuth in its extended key usage", "serverAuth"),
		refused(inspect.ReasonBroadWildcard, "the server's certificate has a wildcard right below a top-level domain", "wildcard"),
		refused(inspect.ReasonRevoked, "the server's certificate was revoked on 2026-01-31", "revoked on"),
		refused(inspect.ReasonBadStaple, "the stapled OCSP response is out of date", "OCSP"),
		refused(inspect.ReasonNonconforming, "the server's certificate has no authority key identifier", "VERIFY_X509_STRICT"),
		refused(inspect.ReasonExpiredExtra, "Old Root", "Old Root"),
		refused(inspect.ReasonMalformedCertificate, "invalid key usage", "invalid key usage"),
		unreachable(inspect.ReasonSubnetOverlap, "10.1.0.0/16 on docker0", "docker0", "overlap"),
		unreachable(inspect.ReasonNoRoute, "", "no IPv4 route"),
		unreachable(inspect.ReasonOffNetwork, "wlan0", "VPN"),
		lookup(inspect.ReasonDNSFilter, "", "policy"),
		lookup(inspect.ReasonNoResolver, "/etc/resolv.conf", "nameserver"),
		{"the system's resolver is stopped", stopped(inspect.SourceSystem), says("listens at 10.0.0.2:53", "resolv.conf")},
		{"that of --dns is stopped", stopped(inspect.SourceDNS), says("which --dns names", "correct --dns")},
		lookup(inspect.ReasonResolversDisagree, "10.0.0.3:53", "10.0.0.3:53 first"),
		lookup(inspect.ReasonDeadFirstResolver, "10.0.0.1:53", "Remove 10.0.0.1:53"),
		lookup(inspect.ReasonDNSSEC, "", "DNSSEC"),
		of(inspect.ConnectionLost, inspect.CauseSilent)(inspect.ReasonPathMTU, "", "MTU", "--rerun"),
		of(inspect.UntrustedCertificate, "")(inspect.ReasonNoRoots, "", "no trusted root certificates at all", "ca-certificates"),
		of(inspect.UntrustedCertificate, "")(inspect.ReasonExpiredRoot, "Old Root, on 2021-09-30", "Old Root, on 2021-09-30", "ca-certificates"),
		refused(inspect.ReasonClientDistrusts, "REQUESTS_CA_BUNDLE", "perhaps through REQUESTS_CA_BUNDLE"),
		{"small segments", failed(inspect.HandshakeFailed, site, evidence{Address: address, Interface: "eth0", Diagnosis: because(inspect.ReasonPathMTU), Remedy: inspect.RemedySmallSegments}),
			says("smaller TCP segments worked")},
		{"clients differ", failed(inspect.HandshakeFailed, site, evidence{Address: address, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNegativeSerial, RefusedBy: "Go programs"}}),
			says("x509negativeserial=1", "It affects Go programs.")},
		{"inspected for the system only", failed(inspect.HandshakeFailed, site, evidence{Address: address, Cause: inspect.CauseNoRequest, Diagnosis: because(inspect.ReasonClientDistrusts),
			Certificate: inspect.Certificate{Issuer: "Zscaler Root CA", Inspector: "Zscaler"}}), says("inspection by Zscaler", "this machine trusts", "NODE_EXTRA_CA_CERTS")},
		{"now and then", failed(inspect.WrongCertificate, blob, evidence{Address: address, ServedService: "azure-table", Diagnosis: because(inspect.ReasonCertificateVaries), Tries: 5}),
			says("Table Storage", "only on some connections", "--intercept "+blob)},
		{"sinkhole", failed(inspect.HandshakeFailed, site, evidence{Address: "0.0.0.0", Cause: inspect.CauseRefused, ProxyStatus: 502, Provenance: via(), Diagnosis: because(inspect.ReasonDNSFilter)}),
			says("A DNS filter blocks", "proxy error (502) is this finding")},
		{"internal host at the parent", failed(inspect.HandshakeFailed, site, evidence{Parent: "proxy.corp:3128", Cause: inspect.CauseParentRefused, Detail: "503 Service Unavailable",
			Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonInternalHost, Observed: address}}), says("internal host", "NO_PROXY")},
		{"ingress with no certificate", failed(inspect.WrongCertificate, site, evidence{Address: address,
			Certificate: inspect.Certificate{Issuer: "Kubernetes Ingress Controller Fake Certificate (Acme Co)"}}), says("default certificate of ingress-nginx", "secret")},
		{"local firewall", failed(inspect.HandshakeFailed, site, evidence{Address: address, Cause: inspect.CauseForbidden}), says("on this machine forbade")},
		{"no local port", failed(inspect.HandshakeFailed, site, evidence{Address: address, Cause: inspect.CauseNoLocalAddress}), says("ephemeral")},
		{"dropped download", inferred(inspect.BadRecordMAC, site, evidence{Address: address, Cause: inspect.CauseDropped, Offset: 1 << 20}), says("broke off", "--intercept auto")},
		{"quiet download", inferred(inspect.ConnectionLost, site, evidence{Address: address, Cause: inspect.CauseSilent, Offset: 1 << 20, Quiet: 75 * time.Second, Obstacle: inspect.ObstacleTunnel}),
			says("silent for 75.0 s", "client's timeout")},
		refused(inspect.ReasonRenegotiation, "", "second TLS handshake", "client certificate"),
		{"rate limit in a tunnel", inferred(inspect.ServerError, site, evidence{Address: address, Diagnosis: because(inspect.ReasonRateLimited)}), says("too many requests", "log in")},
		{"web page in a tunnel", inferred(inspect.ServerError, site, evidence{Address: address, Diagnosis: because(inspect.ReasonWebPage)}), says("web page", "curl -i")},
		{"outage in a tunnel", inferred(inspect.ServerError, site, evidence{Address: address}), says("the command's words", "--rerun")},
		{"cut upload", inferred(inspect.ConnectionLost, site, evidence{Address: address, Cause: inspect.CauseCut, Direction: inspect.Upload, Offset: 1 << 20}), says("upload", "size")},
		{"no answer", inferred(inspect.ConnectionLost, site, evidence{Address: address, Cause: inspect.CauseSilent, Quiet: time.Minute}), says("waiting for an answer")},
		{"slow download", inferred(inspect.ConnectionLost, site, evidence{Address: address, Cause: inspect.CauseSlow, Offset: 1 << 20, Detail: "34.1 KiB/s"}), says("34.1 KiB/s")},
	}
}
