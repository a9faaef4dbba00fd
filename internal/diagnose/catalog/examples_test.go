package catalog

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	blob    = "acct.blob.core.windows.net"
	site    = "files.example.com"
	gateway = "10.0.0.9:4433"
)

// An example is a finding, and words that a reader must find in its summary or advice.
type example struct {
	name    string
	finding inspect.Finding
	says    []string
}

type evidence = inspect.Evidence

func failed(kind inspect.Kind, host string, e evidence) inspect.Finding {
	f := inspect.Finding{
		Target: inspect.Target{Host: host, Port: 443}, Kind: kind,
		Severity: inspect.Error, Confidence: inspect.Confirmed, Evidence: e,
	}
	switch {
	case e.Remedy != "":
		f.Severity, f.Outcome = inspect.Warning, inspect.Healed
	case e.Obstacle != "":
		f.Outcome = inspect.Failed
	}
	return f
}

// with returns f with more evidence.
func with(f inspect.Finding, more evidence) inspect.Finding {
	f.Evidence.Reason, f.Evidence.Alert, f.Evidence.Status, f.Evidence.Undecrypted = more.Reason, more.Alert, more.Status, more.Undecrypted
	return f
}

func why(reason inspect.Reason) evidence {
	return evidence{Diagnosis: inspect.Diagnosis{Reason: reason}}
}

func content(kind inspect.Kind, e evidence) inspect.Finding {
	f := failed(kind, site, e)
	f.Severity = inspect.Info
	return f
}

func inferred(kind inspect.Kind, host string, e evidence) inspect.Finding {
	f := failed(kind, host, e)
	f.Confidence = inspect.Probable
	return f
}

func via(chain ...string) inspect.Provenance {
	return inspect.Provenance{Source: inspect.SourceDNS, Resolver: "10.0.0.2:53", Chain: chain, TTL: 30}
}

func names(count int, first ...string) inspect.Certificate {
	return inspect.Certificate{Names: first, NameCount: count}
}

func says(words ...string) []string { return words }

func examples() []example {
	var all []example
	for _, some := range []func() []example{wrongExamples, certificateExamples, dnsExamples, handshakeExamples, transferExamples, reasonExamples} {
		all = append(all, some()...)
	}
	return all
}

func wrongExamples() []example {
	wrong := func(host string, e evidence) inspect.Finding {
		if e.Address == "" && e.Parent == "" {
			e.Address = "10.1.0.4"
		}
		return failed(inspect.WrongCertificate, host, e)
	}
	const vault = "azure-key-vault"
	return []example{
		{"wrong private record", wrong(blob, evidence{ServedService: vault, Obstacle: inspect.ObstacleNoBetterAddress,
			Provenance: via("acct.privatelink.blob.core.windows.net"), Neighbour: "kv1.vault.azure.net"}),
			says("10.1.0.4 served an Azure Key Vault certificate for an Azure Blob Storage host", `"acct" in the zone privatelink.blob.core.windows.net`, "kv1.vault.azure.net")},
		{"bad address in a pool", wrong(blob, evidence{ServedService: vault, Remedy: inspect.RemedyOtherAddress, BetterAddress: "10.1.0.7", Provenance: via()}),
			says("used 10.1.0.7 instead", "Remove 10.1.0.4", "cache")},
		{"stale cache", wrong(blob, evidence{Address: "20.60.1.4", ServedService: "azure-table", Provenance: via("blob.ams07prdstr11a.store.core.windows.net")}),
			says("Table Storage", "cache is probably stale", "resolver 10.0.0.2:53")},
		{"private address with no chain", wrong(blob, evidence{ServedService: vault, Provenance: inspect.Provenance{Source: inspect.SourceSystem}}),
			says("private DNS zone")},
		{"only a public address is right", wrong(blob, evidence{ServedService: vault, Obstacle: inspect.ObstacleWouldGoPublic, BetterAddress: "20.60.1.4", Provenance: via()}),
			says("--allow-public-fallback", "20.60.1.4")},
		{"stale hosts file", wrong(blob, evidence{ServedService: vault, Obstacle: inspect.ObstaclePinned,
			Provenance: inspect.Provenance{Source: inspect.SourceHostsFile, HostsFile: `C:\Windows\System32\drivers\etc\hosts`, HostsLine: 23}}),
			says(`line 23 of C:\Windows\System32\drivers\etc\hosts`)},
		{"port forwarded to localhost", wrong("localhost", evidence{Address: "127.0.0.1", ServedService: vault, Obstacle: inspect.ObstaclePinned,
			Provenance: inspect.Provenance{Source: inspect.SourceHostsFile, HostsFile: "/etc/hosts", HostsLine: 1}}), says("Put a name that the certificate covers")},
		{"catch-all under a search domain", wrong(blob, evidence{Certificate: names(1, "*.corp.example"),
			Provenance: inspect.Provenance{Source: inspect.SourceSystem, Resolver: "10.0.0.2:53", SearchDomain: "corp.example"}}),
			says("*.corp.example", "ndots")},
		{"short name in the URL", wrong("wiki", evidence{Certificate: names(1, "*.corp.example"),
			Provenance: inspect.Provenance{Source: inspect.SourceSystem, SearchDomain: "corp.example"}}),
			says("full name, wiki.corp.example")},
		{"short name of another server", wrong("wiki", evidence{Certificate: names(1, "mail.corp.example"),
			Provenance: inspect.Provenance{Source: inspect.SourceSystem, SearchDomain: "corp.example"}}),
			says("A record of wiki.corp.example")},
		{"stray address", wrong(blob, evidence{ServedService: vault, Strays: []string{"ns1.example.net A 10.1.0.4"},
			Provenance: inspect.Provenance{Source: inspect.SourceSystem, Resolver: "172.27.16.1:53"}}),
			says("ns1.example.net", "WSL")},
		{"alias of another service", wrong(blob, evidence{ServedService: vault, Provenance: via("data-prod-weu.vaultcore.azure.net")}),
			says("CNAME record of "+blob, "data-prod-weu.vaultcore.azure.net")},
		{"dfs on the blob endpoint", wrong("acct.dfs.core.windows.net", evidence{ServedService: "azure-blob", Provenance: via("acct.privatelink.dfs.core.windows.net")}),
			says("private endpoint", `sub-resource "dfs"`)},
		{"privatelink name in the URL", wrong("kv1.privatelink.vaultcore.azure.net", evidence{ServedService: vault, Provenance: via()}),
			says("Put kv1.vault.azure.net in the URL")},
		{"privatelink name of a web app", wrong("app.privatelink.azurewebsites.net", evidence{Certificate: names(1, "*.azurewebsites.net")}),
			says("Put app.azurewebsites.net in the URL")},
		{"dotted bucket", wrong("my.site.s3.eu-west-1.amazonaws.com", evidence{Address: "52.218.1.1", ServedService: "aws-s3"}),
			says("path-style", "host s3.eu-west-1.amazonaws.com", "bucket my.site")},
		{"custom domain", wrong("assets.example.com", evidence{Address: "52.218.1.1", ServedService: "aws-s3", Provenance: via("assets.example.com.s3.amazonaws.com", "s3-1-w.amazonaws.com")}),
			says("alias of assets.example.com.s3.amazonaws.com", "CDN")},
		{"unknown service", wrong(site, evidence{Certificate: names(100, "a.example.net", "b.example.net", "c.example.net"), Obstacle: inspect.ObstacleObserveOnly}),
			says("a.example.net, b.example.net and 98 more", "correct the A record", "--observe-only")},
		{"Common Name only", wrong(site, evidence{Certificate: names(1, site)}), says("Common Name", "subjectAltName")},
		{"no names", wrong(site, evidence{Obstacle: inspect.ObstacleEarlyData}), says("lists no names", "early data")},
		{"address in the URL", wrong("10.1.0.4", evidence{Certificate: names(2, site, "www.example.com"), Obstacle: inspect.ObstaclePinned,
			Provenance: inspect.Provenance{Source: inspect.SourceLiteral}}), says(site + " and www.example.com")},
		{"another SNI", wrong(site, evidence{SNI: "other.example.com", Certificate: names(1, site), Obstacle: inspect.ObstacleOtherSNI}),
			says("not for other.example.com")},
		{"block page", wrong(site, evidence{Certificate: inspect.Certificate{Names: []string{"block.example.net"}, NameCount: 3, Inspector: "Cisco Umbrella"}}),
			says("Cisco Umbrella", "block.example.net and 2 more")},
		{"behind a parent", wrong(blob, evidence{Parent: "proxy.corp:3128", ServedService: vault, Obstacle: inspect.ObstacleParent}),
			says("proxy.corp:3128", "--no-proxy")},
		{"wrong name, client content", content(inspect.WrongCertificate, evidence{Address: "10.1.0.4", Certificate: names(1, "kubernetes"), Obstacle: inspect.ObstacleNoBetterAddress}),
			says("the client accepted it")},
	}
}

func certificateExamples() []example {
	now := time.Date(2026, 2, 3, 9, 30, 0, 0, time.UTC)
	// Already 1 February in Tokyo.
	lastMonth := time.Date(2026, 2, 1, 8, 0, 0, 0, time.FixedZone("JST", 9*60*60))
	with := func(c inspect.Certificate) evidence { return evidence{Address: "192.0.2.7", Certificate: c} }
	dated := func(from, to time.Time) evidence {
		e := with(inspect.Certificate{NotBefore: from, NotAfter: to})
		e.Clock = now
		return e
	}
	oneExpired := dated(now.AddDate(-1, 0, 0), lastMonth)
	oneExpired.Remedy, oneExpired.BetterAddress = inspect.RemedyOtherAddress, "192.0.2.8"
	return []example{
		{"inspected", failed(inspect.UntrustedCertificate, site, with(inspect.Certificate{Issuer: "Zscaler Root CA", Inspector: "Zscaler"})), says("Zscaler", "--ca-file", "exempt")},
		{"unknown issuer", failed(inspect.UntrustedCertificate, site, with(inspect.Certificate{Issuer: "Example Corp CA"})), says("Example Corp CA", "SSL_CERT_FILE")},
		{"self-signed", failed(inspect.UntrustedCertificate, site, with(inspect.Certificate{Issuer: "localhost", SelfSigned: true})), says("self-signed")},
		{"private CA, client content", content(inspect.UntrustedCertificate, with(inspect.Certificate{Issuer: "kubernetes"})), says("Nothing is broken", "--ca-file")},
		{"inspected, client content", content(inspect.UntrustedCertificate, with(inspect.Certificate{Issuer: "Zscaler Root CA", Inspector: "Zscaler"})), says("Zscaler", "accepted")},
		{"lone leaf", failed(inspect.IncompleteChain, site, with(inspect.Certificate{Issuer: "R11", IssuerHost: "r11.i.lencr.org"})), says("R11", "r11.i.lencr.org", "full chain")},
		{"lone leaf, client content", content(inspect.IncompleteChain, with(inspect.Certificate{Issuer: "R11"})), says("accepted")},
		{"expired", failed(inspect.ExpiredCertificate, site, dated(now.AddDate(-1, 0, 0), lastMonth)), says("expired on 2026-01-31", "clock says 2026-02-03", "renewed")},
		{"expired on one address", failed(inspect.ExpiredCertificate, site, oneExpired), says("2026-01-31", "used 192.0.2.8 instead")},
		{"clock behind", failed(inspect.ExpiredCertificate, site, dated(now.Add(3*time.Hour), now.AddDate(1, 0, 0))), says("not valid until 2026-02-03 12:30 UTC", "09:30 UTC", "behind")},
		{"expired intermediate", failed(inspect.ExpiredCertificate, site, dated(lastMonth, now.AddDate(1, 0, 0))), says("intermediate")},
		{"other SNI", content(inspect.SNIMismatch, evidence{SNI: "other.example.com"}), says("other.example.com")},
		{"no SNI", content(inspect.SNIMismatch, evidence{}), says("named no server")},
	}
}

func dnsExamples() []example {
	failure := func(host string, cause inspect.Cause, detail string, chain ...string) inspect.Finding {
		return failed(inspect.DNSFailure, host, evidence{Cause: cause, Detail: detail, Provenance: via(chain...)})
	}
	strays := []string{"ns1.example.net A 192.0.2.53"}
	const private = "acct.privatelink.blob.core.windows.net"
	return []example{
		{"chain into another service", failed(inspect.DNSServiceMismatch, blob, evidence{Address: "10.1.0.4", ServedService: "azure-key-vault",
			Provenance: via(private, "data-prod-weu.vaultcore.azure.net", "weu.kv.aadg.akadns.net")}),
			says("data-prod-weu.vaultcore.azure.net", "CNAME record of "+private, "Key Vault")},
		{"stray record", failed(inspect.DNSStrayRecord, site, evidence{Strays: strays, Provenance: via()}), says("ns1.example.net", "not used")},
		{"stray record taken", failed(inspect.DNSStrayRecord, site, evidence{Address: "192.0.2.53", Strays: strays}), says("took 192.0.2.53")},
		{"another question", failed(inspect.DNSStrayRecord, site, evidence{Cause: inspect.CauseWrongQuestion, Strays: []string{"other.example A (question)"}, Provenance: via()}), says("other.example")},
		{"no such name", failure(site, inspect.CauseNoSuchName, ""), says("does not exist", "--dns")},
		{"no such account", failure(blob, inspect.CauseNoSuchName, ""), says("Azure Blob Storage resource")},
		{"dangling alias", failure(site, inspect.CauseNoSuchName, "", "gone.example.net"), says("gone.example.net", "CNAME")},
		{"no address", failure(site, inspect.CauseNoAddress, ""), says("no A or AAAA")},
		{"only strays", failed(inspect.DNSFailure, site, evidence{Cause: inspect.CauseNoAddress, Strays: strays}), says("ns1.example.net")},
		{"dead resolver", failure(site, inspect.CauseResolverSilent, "connection refused"), says("10.0.0.2:53 did not answer", "--upstream-proxy")},
		{"SERVFAIL", failure(site, inspect.CauseResolverError, "SERVFAIL"), says("SERVFAIL", "DNSSEC")},
		{"REFUSED", with(failure(site, inspect.CauseResolverError, "REFUSED"), why(inspect.ReasonResolverRefuses)), says("recursive")},
		{"loop", with(failure(site, inspect.CauseResolverError, "a CNAME loop"), why(inspect.ReasonAliasLoop)), says("Correct the CNAME")},
		{"only other questions", failure(site, inspect.CauseWrongQuestion, ""), says("other questions")},
		{"the reference knows it", failed(inspect.DNSFailure, site, evidence{Cause: inspect.CauseNoSuchName, Provenance: via(),
			SecondOpinion: []string{"192.0.2.7"}, BetterAddress: "192.0.2.7", Obstacle: inspect.ObstacleWouldGoPublic}), says("192.0.2.7", "--allow-public-fallback")},
		{"the reference stood in", failed(inspect.DNSFailure, site, evidence{Cause: inspect.CauseResolverSilent, Provenance: via(),
			SecondOpinion: []string{"10.1.0.7"}, BetterAddress: "10.1.0.7", Remedy: inspect.RemedyOtherAddress}), says("used 10.1.0.7, from the reference resolver")},
		{"private zone with no record", failed(inspect.PrivateLink, blob, evidence{Cause: inspect.CauseNoSuchName, Provenance: via(private)}),
			says(`"acct" to the zone privatelink.blob.core.windows.net`, "fallback to internet")},
		{"everybody's zone", failed(inspect.PrivateLink, "management.azure.com", evidence{Cause: inspect.CauseNoSuchName, Provenance: via("management.privatelink.azure.com")}),
			says("Unlink the zone")},
		{"private cluster", failed(inspect.PrivateLink, "c1.0a-b.privatelink.westeurope.azmk8s.io", evidence{Cause: inspect.CauseNoSuchName, Provenance: via()}),
			says("zone 0a-b.privatelink.westeurope.azmk8s.io")},
		{"public path", inferred(inspect.PrivateLink, blob, evidence{Cause: inspect.CausePublicPath, Status: 403, Address: "20.60.1.4", Provenance: via(private, "blob.ams07prdstr11a.store.core.windows.net")}),
			says("403", "Link the zone privatelink.blob.core.windows.net")},
	}
}

func handshakeExamples() []example {
	handshake := func(cause inspect.Cause, detail string) inspect.Finding {
		return failed(inspect.HandshakeFailed, site, evidence{Address: "192.0.2.7", Cause: cause, Detail: detail})
	}
	parent := func(cause inspect.Cause, detail string) inspect.Finding {
		return failed(inspect.HandshakeFailed, site, evidence{Parent: "proxy.corp:3128", Cause: cause, Detail: detail, Obstacle: inspect.ObstacleParent})
	}
	moved := func(from, to string) inspect.Finding {
		return failed(inspect.HandshakeFailed, site, evidence{Address: from, Cause: inspect.CauseSilent, Remedy: inspect.RemedyOtherAddress, BetterAddress: to})
	}
	return []example{
		{"refused", handshake(inspect.CauseRefused, ""), says("port 443")},
		{"unreachable", handshake(inspect.CauseUnreachable, "no route to host"), says("no route to host", "firewall")},
		{"reset hello", handshake(inspect.CauseReset, ""), says("reset", "server name")},
		{"cut hello", handshake(inspect.CauseCut, ""), says("closed")},
		{"silent", handshake(inspect.CauseSilent, ""), says("MTU")},
		{"old TLS", with(handshake(inspect.CauseServerAlert, "protocol version not supported"), evidence{Alert: 70}), says("TLS 1.2")},
		{"client certificate wanted", with(handshake(inspect.CauseServerAlert, "certificate_required"), evidence{Alert: 116}), says("client certificate that it trusts")},
		{"other alert", handshake(inspect.CauseServerAlert, "handshake failure"), says("cipher suite")},
		{"client alert", handshake(inspect.CauseClientAlert, "bad certificate"), says("trust store")},
		{"not TLS", handshake(inspect.CauseNotTLS, ""), says("plain HTTP")},
		{"no descriptors", handshake(inspect.CauseNoDescriptors, ""), says("ulimit -n")},
		{"other failure", handshake(inspect.CauseOther, "permission denied"), says("permission denied")},
		{"dead address in the hosts file", failed(inspect.HandshakeFailed, site, evidence{Address: "10.1.0.4", Cause: inspect.CauseUnreachable,
			Provenance: inspect.Provenance{Source: inspect.SourceHostsFile, HostsFile: "/etc/hosts", HostsLine: 4}}), says("line 4 of /etc/hosts")},
		{"nothing listens on localhost", failed(inspect.HandshakeFailed, "localhost", evidence{Address: "127.0.0.1", Cause: inspect.CauseRefused, Obstacle: inspect.ObstaclePinned,
			Provenance: inspect.Provenance{Source: inspect.SourceHostsFile, HostsFile: "/etc/hosts", HostsLine: 1}}), says("service is running")},
		{"broken IPv6", moved("2001:db8::7", "192.0.2.7"), says("IPv6", "AAAA")},
		{"dead address in a pool", moved("192.0.2.7", "192.0.2.8"), says("used 192.0.2.8 instead")},
		{"reset once", failed(inspect.HandshakeFailed, site, evidence{Address: "192.0.2.7", Cause: inspect.CauseReset, Remedy: inspect.RemedyReconnect}), says("new connection")},
		{"parent unreachable", parent(inspect.CauseParentUnreachable, "connection refused"), says("--upstream-proxy")},
		{"parent forbids", parent(inspect.CauseParentRefused, "403 Forbidden"), says("403", "allow "+site+":443")},
		{"parent cannot reach", with(parent(inspect.CauseParentRefused, "503 Service Unavailable"), why(inspect.ReasonParentCannotReach)), says("could not resolve or reach")},
		{"parent wants a login", with(parent(inspect.CauseParentWantsLogin, ""), evidence{Status: 407}), says("(407), and tlsmedic was given none.", "--upstream-auth-file")},
		{"parent rejects the login", with(parent(inspect.CauseParentBadLogin, "407"), evidence{Status: 407}), says("407", "Correct the credentials")},
		{"parent wants Digest", with(parent(inspect.CauseParentScheme, "Digest"), evidence{Status: 407}), says("Digest", "Basic, NTLM or Negotiate")},
		{"parent has no TLS", with(parent(inspect.CauseParentUnreachable, "it speaks plain HTTP"), why(inspect.ReasonParentPlainHTTP)), says("Write http://")},
		{"parent's alias", with(parent(inspect.CauseParentNoIdentity, "Negotiate: KDC_ERR_S_PRINCIPAL_UNKNOWN"), why(inspect.ReasonUnknownPrincipal)), says("as Kerberos has it")},
		{"it had worked", failed(inspect.HandshakeFailed, site, evidence{Cause: inspect.CauseRefused, Took: 9 * time.Second, Diagnosis: why(inspect.ReasonWorkedEarlier).Diagnosis}), says("9.0 s earlier")},
		{"a limit", failed(inspect.HandshakeFailed, site, evidence{Cause: inspect.CauseReset, Open: 8, Diagnosis: why(inspect.ReasonConnectionLimit).Diagnosis}), says("8 or more", "-parallelism")},
		{"slow look-up", inferred(inspect.DNSFailure, site, evidence{Cause: inspect.CauseSlow, Took: 9 * time.Second}), says("took 9.0 s")},
		{"no ticket", parent(inspect.CauseParentNoIdentity, "Negotiate: no ticket cache"), says("no ticket cache", "kinit")},
		{"PAC file", with(parent(inspect.CausePAC, "the PAC file at http://wpad could not be fetched within 5s"), why(inspect.ReasonPACOutOfReach)), says("The PAC file at http://wpad could not be fetched", "--fallback-direct")},
		{"next parent", failed(inspect.HandshakeFailed, site, evidence{Parent: "proxy.corp:3128", Cause: inspect.CauseParentUnreachable, Remedy: inspect.RemedyNextParent}), says("next proxy")},
		{"UDP blocked", failed(inspect.HandshakeFailed, site, evidence{Gateway: gateway, Cause: inspect.CauseLinkSilent, Remedy: inspect.RemedyDirect}), says("UDP", "went direct")},
		{"gateway stopped", failed(inspect.HandshakeFailed, site, evidence{Gateway: gateway, Cause: inspect.CauseLinkClosed}), says("--link-listen")},
		{"wrong link key", failed(inspect.HandshakeFailed, site, evidence{Gateway: gateway, Cause: inspect.CauseLinkKey}), says("no key in common")},
		{"refused beyond the gateway", failed(inspect.HandshakeFailed, site, evidence{Gateway: gateway, Address: "192.0.2.7", Cause: inspect.CauseRefused}), says("seen by the gateway")},
		{"large hello", failed(inspect.LargeHelloDropped, site, evidence{Address: "192.0.2.7", Cause: inspect.CauseReset, HelloSize: 1525}), says("1525 bytes", "GODEBUG=tlsmlkem=0")},
		{"CA refused", failed(inspect.CANotTrusted, site, evidence{Cause: inspect.CauseClientAlert, Detail: "unknown certificate authority"}), says("--no-intercept "+site, "tlsmedic env")},
		{"CA refused by OpenSSL", failed(inspect.CANotTrusted, site, evidence{Cause: inspect.CauseBadMAC}), says("refused")},
		{"CA refused in silence", inferred(inspect.CANotTrusted, site, evidence{Cause: inspect.CauseNoRequest}), says("probably")},
	}
}

func transferExamples() []example {
	during := func(e evidence) evidence {
		e.Address, e.Offset, e.Total = "192.0.2.7", 3<<20, 8<<20
		return e
	}
	damaged := func(e evidence) inspect.Finding {
		e.Cause = inspect.CauseBadMAC
		return failed(inspect.BadRecordMAC, site, during(e))
	}
	lost := func(cause inspect.Cause, obstacle inspect.Obstacle, detail string) inspect.Finding {
		return failed(inspect.ConnectionLost, site, during(evidence{Cause: cause, Obstacle: obstacle, Detail: detail}))
	}
	return []example{
		{"resumed", damaged(evidence{Interface: "eth0", Remedy: inspect.RemedyRange, Recovery: 41 * time.Millisecond}), says("A TLS record from 192.0.2.7 arrived damaged at 3.0 of 8.0 MiB; resumed in 41 ms.")},
		{"repeated", damaged(evidence{Remedy: inspect.RemedyRepeat, Recovery: 1400 * time.Millisecond}), says("1.4 s")},
		{"upload sent again", damaged(evidence{Direction: inspect.Upload, Remedy: inspect.RemedyResend}), says("A TLS record to 192.0.2.7")},
		{"POST", damaged(evidence{Obstacle: inspect.ObstacleEffect}), says("took effect")},
		{"conditional PUT", damaged(evidence{Direction: inspect.Upload, Obstacle: inspect.ObstacleConditional}), says("conditional")},
		{"large PUT", damaged(evidence{Direction: inspect.Upload, Obstacle: inspect.ObstacleTooLarge}), says("smaller parts")},
		{"upload resumed", damaged(evidence{Direction: inspect.Upload, Remedy: inspect.RemedyResumeUpload}), says("registry")},
		{"layer sent again", damaged(evidence{Direction: inspect.Upload, Remedy: inspect.RemedyNewUpload}), says("new upload")},
		{"rerun", damaged(evidence{Obstacle: inspect.ObstacleTunnel, Remedy: inspect.RemedyRerun}), says("run again", "--intercept auto")},
		{"never a clean pass", damaged(evidence{Obstacle: inspect.ObstacleRetryTime, Tries: 40, CleanRun: 1 << 20}), says("40 were made", "above 4.0 MiB", "protected link")},
		{"client of the system's store", damaged(evidence{Obstacle: inspect.ObstacleUntrustedCA}), says("tlsmedic trust")},
		{"damage beyond the gateway", damaged(evidence{Gateway: gateway, Obstacle: inspect.ObstacleTunnel}), says("beyond the gateway")},
		{"damaged packets", failed(inspect.DamagedPackets, "10.0.0.9", evidence{Packets: 41, Remedy: inspect.RemedyLink}), says("41 damaged packets between here and the gateway")},
		{"gateway restarted", failed(inspect.ConnectionLost, site, evidence{Gateway: gateway, Cause: inspect.CauseLinkRestarted}), says("restarted")},
		{"late demand for a certificate", lost(inspect.CauseOther, inspect.ObstacleNeedsTunnel, "renegotiation"), says("--no-intercept " + site)},
		{"damaged header", failed(inspect.BadRecordMAC, site, during(evidence{Cause: inspect.CauseBadHeader, Obstacle: inspect.ObstacleNoProgress})), says("header", "no new byte")},
		{"two alerts", inferred(inspect.BadRecordMAC, site, evidence{Address: "192.0.2.7", Cause: inspect.CauseTwoAlerts, Offset: 1 << 20, Obstacle: inspect.ObstacleTunnel}), says("probably", "--intercept "+site)},
		{"the command said so", inferred(inspect.BadRecordMAC, site, evidence{Cause: inspect.CauseCommandSaid}), says("--intercept " + site)},
		{"reset in a tunnel", lost(inspect.CauseReset, inspect.ObstacleTunnel, ""), says("--intercept " + site)},
		{"cut, and changed", lost(inspect.CauseCut, inspect.ObstacleChanged, ""), says("changed")},
		{"link expired", with(lost(inspect.CauseOther, inspect.ObstacleStatus, ""), evidence{Status: 403}), says("status (403)", "expired")},
		{"rate limit", with(lost(inspect.CauseCut, inspect.ObstacleStatus, ""), evidence{Status: 429}), says("status (429)", "limits how often")},
		{"GOAWAY", lost(inspect.CauseGoAway, inspect.ObstacleTunnel, ""), says("GOAWAY", "drain")},
		{"forgotten", failed(inspect.ConnectionLost, site, evidence{Cause: inspect.CauseReset, Took: 5 * time.Minute, Diagnosis: why(inspect.ReasonIdleDropped).Diagnosis}), says("idle for 300.0 s", "NAT")},
		{"a private CA", with(lost(inspect.CauseCut, inspect.ObstacleTunnel, ""), evidence{Undecrypted: inspect.UndecryptedUnverified}), says("cannot be decrypted")},
		{"one bad gateway", failed(inspect.ServerError, site, evidence{Status: 502, Remedy: inspect.RemedyResend}), says("502", "load balancer was in trouble")},
		{"stall", lost(inspect.CauseSilent, inspect.ObstacleClientLeft, ""), says("--stall-timeout")},
		{"stream reset", lost(inspect.CauseStreamReset, inspect.ObstacleStream, "INTERNAL_ERROR"), says("INTERNAL_ERROR")},
		{"server gone", lost(inspect.CauseReset, inspect.ObstacleNoConnection, ""), says("no new connection")},
		{"no close_notify", inferred(inspect.ConnectionLost, site, evidence{Address: "192.0.2.7", Cause: inspect.CauseUnterminated, Offset: 900}), says("may be incomplete", "Content-Length")},
	}
}
