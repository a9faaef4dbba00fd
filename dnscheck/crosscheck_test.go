package dnscheck

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// chained returns an answer from "host hop hop…".
func chained(names string) Answer {
	fields := strings.Fields(names)
	return Answer{Host: fields[0], Addresses: addresses("10.1.0.4"), Provenance: inspect.Provenance{Source: inspect.SourceDNS, Chain: fields[1:]}}
}

const (
	private = " acct.privatelink.blob.core.windows.net"
	cluster = " blob.ams07prdstr11a.store.core.windows.net"
)

func TestLegitimateChainsRaiseNothing(t *testing.T) {
	for _, names := range []string{
		blob,
		blob + private,
		blob + private + cluster + " blob.AMS07PrdStr11A.trafficmanager.net",
		"acct.z24.blob.storage.azure.net blob-ds.AMS07PrdStr11A.store.core.windows.net",
		"acct.table.core.chinacloudapi.cn table.bjs20prdstr01a.store.core.chinacloudapi.cn",
		"acct.queue.core.usgovcloudapi.net queue.bn1prdstr01a.store.core.usgovcloudapi.net",
		"acct.file.core.windows.net file.ams07prdstr11a.store.core.windows.net",
		"acct.z6.web.core.windows.net web.ams07prdstr11a.store.core.windows.net",
		"acct.dfs.core.windows.net dfs.ams07prdstr11a.store.core.windows.net" + cluster,
		"kv.vault.azure.net data-prod-weu.vaultcore.azure.net weu.kv.aadg.msidentity.com weu.kv.aadg.akadns.net",
		"kv.vault.azure.net kv.privatelink.vaultcore.azure.net data-prod-weu.vaultcore.azure.net azkms-prod-weu-a.trafficmanager.net",
		"kv.vault.azure.cn data-prod.vaultcore.azure.cn x.chinanorth.cloudapp.chinacloudapi.cn",
		"hsm.managedhsm.azure.net data-prod-weu.vaultcore.azure.net",
		"reg.azurecr.io reg.privatelink.azurecr.io weu.fe.azcr.io weu-acr-reg.trafficmanager.net r1.westeurope.cloudapp.azure.com",
		"reg.westeurope.data.azurecr.io weu.data.azcr.io",
		"db.database.windows.net dataslice1.westeurope.database.windows.net dataslice1westeurope.trafficmanager.net cr1.westeurope1-a.control.database.windows.net",
		"ns.servicebus.windows.net ns-sb2-prod-am3-001.cloudapp.net",
		"b.s3.amazonaws.com s3-1-w.amazonaws.com s3-w.us-east-1.amazonaws.com",
		"sts.s3.dualstack.eu-west-1.amazonaws.com s3-r-w.dualstack.eu-west-1.amazonaws.com",
		"1.dkr.ecr.eu-west-1.amazonaws.com nlb1-0a.elb.eu-west-1.amazonaws.com",
		"api.ecr.eu-west-1.amazonaws.com ecr.eu-west-1.amazonaws.com",
		"kms.eu-west-1.amazonaws.com s3-gateway-1.elb.eu-west-1.amazonaws.com",
		"secretsmanager.eu-west-1.amazonaws.com vpce-0a-b.secretsmanager.eu-west-1.vpce.amazonaws.com",
		"storage.googleapis.com private.googleapis.com",
		"secretmanager.googleapis.com restricted.googleapis.com",
		"assets.example.com assets.example.com.s3.amazonaws.com s3-1-w.amazonaws.com",
		"files.example.com " + blob + cluster,
		blob + " gateway.corp.example",
	} {
		if found := CrossCheck(chained(names)); found != nil {
			t.Errorf("%s: %+v", names, found)
		}
	}
}

func TestChainIntoAnotherService(t *testing.T) {
	for names, served := range map[string]string{
		blob + " data-prod-weu.vaultcore.azure.net":                            "azure-key-vault",
		blob + private + " kv.vaultcore.azure.net weu.kv.aadg.akadns.net":      "azure-key-vault",
		blob + " table.ams07prdstr11a.store.core.windows.net":                  "azure-table",
		"kms.eu-west-1.amazonaws.com vpce-0a.sts.eu-west-1.vpce.amazonaws.com": "aws-sts",
	} {
		found := CrossCheck(chained(names))
		if len(found) != 1 {
			t.Fatalf("%s: %+v", names, found)
		}
		if f := found[0]; f.Kind != inspect.DNSServiceMismatch || f.Fate != inspect.Unknown || f.Inferred ||
			f.Evidence.ServedService != served || f.Evidence.ExpectedService == "" || f.Evidence.Address != "10.1.0.4" || f.Evidence.Chain == nil {
			t.Errorf("%s: %+v", names, f)
		}
	}
}

func TestStrayFindings(t *testing.T) {
	for _, c := range []struct {
		source        inspect.Source
		wrongQuestion bool
		fate          inspect.Fate
	}{{inspect.SourceDNS, false, inspect.Unknown}, {inspect.SourceDNS, true, inspect.Unknown}, {inspect.SourceSystem, false, inspect.WentOn}} {
		a := chained(site)
		a.Source, a.Strays, a.wrongQuestion = c.source, []string{"ns1.test A 192.0.2.53"}, c.wrongQuestion
		found := CrossCheck(a)
		if len(found) != 1 || found[0].Kind != inspect.DNSStrayRecord || found[0].Fate != c.fate ||
			len(found[0].Evidence.Strays) != 1 || (found[0].Evidence.Cause == inspect.CauseWrongQuestion) != c.wrongQuestion {
			t.Errorf("%+v: %+v", c, found)
		}
	}
}

func TestFailure(t *testing.T) {
	for _, c := range []struct {
		names string
		cause inspect.Cause
		want  inspect.Kind
	}{
		{blob, inspect.CauseNoSuchName, inspect.DNSFailure},
		{blob + private, inspect.CauseNoSuchName, inspect.PrivateLink},
		{blob + private, inspect.CauseNoAddress, inspect.PrivateLink},
		{private, inspect.CauseNoSuchName, inspect.PrivateLink},
		{blob + private, inspect.CauseResolverSilent, inspect.DNSFailure},
		{blob + private + cluster, inspect.CauseNoSuchName, inspect.DNSFailure},
	} {
		a := chained(c.names)
		a.Addresses, a.Failure = nil, c.cause
		if f := Failure(a); f.Kind != c.want || f.Fate != inspect.Stopped || f.Evidence.Cause != c.cause {
			t.Errorf("%+v: %+v", c, f)
		}
	}
}

func TestPublicPath(t *testing.T) {
	for _, c := range []struct {
		names, address string
		want           bool
	}{
		{blob + private + cluster, "20.60.1.4", true},
		{blob + private + cluster, "100.64.0.9", true}, // through a zero-trust client
		{blob + private, "20.60.1.4", true},
		{blob + private, "10.1.0.4", false},
		{blob + private + " endpoint.corp.example", "10.1.0.4", false},
		{blob + cluster, "20.60.1.4", false},
		{"management.azure.com management.privatelink.azure.com arm.trafficmanager.net", "20.60.1.4", false},
		{"org.snowflakecomputing.com org.privatelink.snowflakecomputing.com", "20.60.1.4", false},
	} {
		f, ok := PublicPath(chained(c.names), netip.MustParseAddr(c.address))
		if ok != c.want || ok && (f.Kind != inspect.PrivateLink || f.Evidence.Cause != inspect.CausePublicPath || f.Evidence.Address != c.address) {
			t.Errorf("%+v: %v, %+v", c, ok, f)
		}
	}
}

func TestPrivateNeverBecomesPublicUnasked(t *testing.T) {
	private := append(addresses("10.1.0.4 172.31.0.1 192.168.1.1 127.0.0.2 169.254.1.1 100.64.0.1 100.127.255.254 6.6.0.9 198.18.0.1 "+
		"0.0.0.0 ::1 fd00::1 fe80::1%eth0 ::ffff:10.0.0.1 ::ffff:100.64.0.1"), netip.Addr{})
	public := addresses("20.60.1.4 172.32.0.1 100.128.0.1 6.7.0.1 2603:1020::1 ::ffff:20.60.1.4")
	for _, in := range private {
		for _, out := range public {
			if !Private(in) || Private(out) || MayMove(in, out, false) {
				t.Errorf("%v must be private, and may not move to the public %v", in, out)
			}
			if !MayMove(in, out, true) || !MayMove(out, in, false) || !MayMove(in, private[0], false) || !MayMove(out, public[0], false) {
				t.Errorf("every other move of %v and %v is allowed", in, out)
			}
		}
	}
}
