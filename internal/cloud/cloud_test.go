package cloud

import (
	"fmt"
	"strings"
	"testing"
)

var hosts = map[Service]string{
	AzureBlob: `acct.blob.core.windows.net acct.blob.core.chinacloudapi.cn acct.blob.core.usgovcloudapi.net acct.z24.blob.storage.azure.net
		acct.privatelink.blob.core.windows.net blob.AMS07PrdStr11A.store.core.windows.net. blob-ds.x.store.core.chinacloudapi.cn *.blob.core.windows.net
		table.blob.core.windows.net`,
	AzureDFS:        `acct.dfs.core.windows.net acct.z1.dfs.storage.azure.net dfs.x.store.core.usgovcloudapi.net`,
	AzureTable:      `acct.table.core.windows.net table.x.store.core.windows.net blob.table.core.windows.net`,
	AzureQueue:      `acct.queue.core.windows.net queue-ds.x.store.core.windows.net`,
	AzureFile:       `acct.file.core.chinacloudapi.cn`,
	AzureWeb:        `acct.z6.web.core.windows.net web.x.store.core.windows.net`,
	AzureKeyVault:   `kv.vault.azure.net kv.vault.azure.cn kv.vault.usgovcloudapi.net vault.azure.net data-prod-weu.vaultcore.azure.net kv.privatelink.vaultcore.azure.cn`,
	AzureManagedHSM: `h.managedhsm.azure.net h.managedhsm.azure.cn h.privatelink.managedhsm.usgovcloudapi.net`,
	AzureRegistry:   `r.azurecr.io r.azurecr.cn r.azurecr.us r.westeurope.data.azurecr.io weu.fe.azcr.io`,
	AzureSQL:        `db.database.windows.net cr1.westeurope1-a.control.database.windows.net db.database.chinacloudapi.cn db.database.usgovcloudapi.net`,
	AzureServiceBus: `ns.servicebus.windows.net ns.servicebus.chinacloudapi.cn ns.servicebus.usgovcloudapi.net`,
	AWSS3: `s3.amazonaws.com b.s3.amazonaws.com b.s3.eu-west-1.amazonaws.com b.s3-eu-west-1.amazonaws.com b.s3.dualstack.us-gov-west-1.amazonaws.com
		b.s3.cn-north-1.amazonaws.com.cn s3-1-w.amazonaws.com s3-r-w.eu-west-1.amazonaws.com s3-r-w.dualstack.eu-west-1.amazonaws.com
		b.bucket.vpce-0a-b.s3.us-east-1.vpce.amazonaws.com sts.s3.amazonaws.com kms.s3-us-west-2.amazonaws.com`,
	AWSECR: `1.dkr.ecr.eu-west-1.amazonaws.com api.ecr.cn-north-1.amazonaws.com.cn ecr.eu-west-1.api.aws 1.dkr-ecr.eu-west-1.on.aws
		vpce-0a-b.dkr.ecr.eu-west-1.vpce.amazonaws.com`,
	AWSSTS:             `sts.amazonaws.com sts.eu-west-1.amazonaws.com sts.eu-west-1.api.aws`,
	AWSSecretsManager:  `secretsmanager.eu-west-1.amazonaws.com vpce-0a-b.secretsmanager.eu-west-1.vpce.amazonaws.com`,
	AWSKMS:             `kms.eu-west-1.amazonaws.com kms-fips.us-east-1.amazonaws.com kms.us-east-1.api.aws`,
	GCPStorage:         `storage.googleapis.com b.storage.googleapis.com storage.europe-west1.rep.googleapis.com`,
	GCPSecretManager:   `secretmanager.googleapis.com`,
	"azure-kubernetes": `c1.hcp.westeurope.azmk8s.io c1.0a-b.privatelink.westeurope.azmk8s.io`,
	"azure-synapse":    `w.dev.azuresynapse.net`,
	"aws-ec2":          `ec2.eu-west-1.amazonaws.com ec2.eu-west-1.api.aws`,
	"aws-iam":          `iam.amazonaws.com`,
	"aws-rds":          `rds.eu-west-1.amazonaws.com db.abc.eu-west-1.rds.amazonaws.com`,
	"gcp-compute":      `compute.googleapis.com`,
	"": `example.com 10.1.0.4 io core.windows.net *.x.store.core.windows.net blob.x.trafficmanager.net r1.westeurope.cloudapp.azure.com
		acct.blob.core.windows.net.corp.example acct.notblob.core.windows.net acct.blob.hardcore.windows.net myazurecr.io
		s3-proxy-1.elb.us-east-1.amazonaws.com s3-proxy-1.us-east-1.elb.amazonaws.com kms.compute-1.amazonaws.com management.azure.com ec2-1-2-3-4.eu-west-1.compute.amazonaws.com
		private.googleapis.com restricted.googleapis.com *.googleapis.com storagetransfer.googleapis.com`,
}

func TestOfHost(t *testing.T) {
	for want, list := range hosts {
		for host := range strings.FieldsSeq(list) {
			if got := OfHost(host); got != want || got != "" && got.Title() == "" {
				t.Errorf("OfHost(%q) = %q, want %q", host, got, want)
			}
		}
	}
	for _, e := range catalogue {
		if hosts[e.service] == "" || e.service.Title() == "" {
			t.Errorf("%s needs a title, and hosts in this test", e.service)
		}
	}
	if n := testing.AllocsPerRun(10, func() { OfHost("b.s3.dualstack.eu-west-1.amazonaws.com") }); n > 0 {
		t.Errorf("a look-up allocates %v times", n)
	}
}

func TestOfNames(t *testing.T) {
	cdn := []string{"cdn.blob.core.windows.net"}
	for i := range 20 {
		cdn = append(cdn, fmt.Sprintf("customer%d.example", i))
	}
	for _, c := range []struct {
		names []string
		want  Service
	}{
		{[]string{"*.x.store.core.windows.net", "*.table.core.windows.net", "*.z1.table.storage.azure.net"}, AzureTable},
		{[]string{"vault.azure.net", "*.vault.azure.net", "*.vaultcore.azure.net", "*.managedhsm.azure.net"}, AzureKeyVault},
		{[]string{"*.googleapis.com", "*.storage.googleapis.com", "commondatastorage.googleapis.com"}, GCPStorage},
		{[]string{"upload.video.google.com", "*.googleapis.com"}, ""},
		{[]string{"*.blob.core.windows.net", "*.table.core.windows.net"}, ""},
		{cdn, ""},
		{nil, ""},
	} {
		if got := OfNames(c.names); got != c.want {
			t.Errorf("OfNames(%q) = %q, want %q", c.names, got, c.want)
		}
	}
}

func TestParsePrivate(t *testing.T) {
	for name, want := range map[string]string{
		"acct.privatelink.blob.core.windows.net":     "acct privatelink.blob.core.windows.net acct.blob.core.windows.net",
		"KV.PrivateLink.vaultcore.azure.cn":          "kv privatelink.vaultcore.azure.cn kv.vault.azure.cn",
		"r.westeurope.data.privatelink.azurecr.io":   "r.westeurope.data privatelink.azurecr.io r.westeurope.data.azurecr.io",
		"acct.blob.core.windows.net":                 "",
		"privatelink.blob.core.windows.net":          "",
		"c1.0a-b.privatelink.westeurope.azmk8s.io":   "c1 0a-b.privatelink.westeurope.azmk8s.io c1.0a-b.privatelink.westeurope.azmk8s.io",
		"k.privatelink.westeurope.kusto.windows.net": "k privatelink.westeurope.kusto.windows.net k.westeurope.kusto.windows.net",
		"org.privatelink.snowflakecomputing.com":     "",
		"login.privatelink.msidentity.com":           "",
		"x.privatelink.unheard-of.azure.com":         "",
		"www.privatelink.com":                        "",
	} {
		var got string
		if p, ok := ParsePrivate(name); ok {
			got = p.Record + " " + p.Zone + " " + p.Public()
		}
		if got != want {
			t.Errorf("ParsePrivate(%q) gives %q, want %q", name, got, want)
		}
	}
}

func TestNewerS3Hosts(t *testing.T) {
	for _, host := range []string{"b.s3.eusc-de-east-1.amazonaws.eu", "b--usw2-az1--x-s3.s3express-usw2-az1.us-west-2.amazonaws.com"} {
		if got := OfHost(host); got != AWSS3 {
			t.Errorf("%s is %q", host, got)
		}
	}
}

func TestDottedBucket(t *testing.T) {
	for host, want := range map[string][2]string{
		"my.site.s3.eu-west-1.amazonaws.com":                     {"my.site", "s3.eu-west-1.amazonaws.com"},
		"my.site.storage.googleapis.com":                         {"my.site", "storage.googleapis.com"},
		"plain.s3.dualstack.eu-west-1.amazonaws.com":             {},
		"b.bucket.vpce-0a-b.s3.us-east-1.vpce.amazonaws.com":     {},
		"a.z1.blob.storage.azure.net":                            {},
		"mfzwi23gnjvgw.mrap.accesspoint.s3-global.amazonaws.com": {},
	} {
		if bucket, endpoint, ok := DottedBucket(host); [2]string{bucket, endpoint} != want || ok != (bucket != "") {
			t.Errorf("DottedBucket(%q) = %q, %q, %v", host, bucket, endpoint, ok)
		}
	}
}

// Whatever a customer calls an account, it cannot pass for another service, and no name of theirs is a provider's.
func FuzzOfHost(f *testing.F) {
	for _, seed := range []string{"", ".", "kv.vault.azure.net", "s3", "*", "a..b", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := OfHost(name + ".blob.core.windows.net"); got != AzureBlob {
			t.Errorf("an account named %q is %q", name, got)
		}
		if got := OfHost(name + ".example.com"); got != "" {
			t.Errorf("%q under example.com is %q", name, got)
		}
		if bucket, endpoint, ok := DottedBucket(name); ok && bucket+"."+endpoint != name {
			t.Errorf("%q splits into %q and %q", name, bucket, endpoint)
		}
	})
}
