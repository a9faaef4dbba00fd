package pattern

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// wantMatches checks targets, written as "host[:port]" and separated by spaces.
func wantMatches(t *testing.T, list List, yes, no string) {
	t.Helper()
	for want, targets := range map[bool]string{true: yes, false: no} {
		for target := range strings.FieldsSeq(targets) {
			host, port, err := hostname.Split(target)
			if err != nil {
				t.Fatal(err)
			}
			if got := list.Match(inspect.Target{Host: host, Port: max(port, 443)}); got != want {
				t.Errorf("Match(%s) = %v", target, got)
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ typed, yes, no string }{
		{"", "", "a.test"},
		{"a.test", "a.test a.test:8443", "b.a.test aa.test test"},
		{"FILES.Lab.Test.", "files.lab.test", ""},
		{"*.a.test", "b.a.test c.b.a.test", "a.test ba.test"},
		{".a.test", "b.a.test", "a.test"},
		{"*.a.test:8443", "b.a.test:8443", "b.a.test"},
		{" a.test , b.test;c.test\nd.test,, ", "a.test b.test c.test d.test", "e.test"},
		{`"a.test", 'b.test'`, "a.test b.test", ""},
		{`["a.test", "b.test"]`, "a.test b.test", ""},
		{"[a.test, b.test]", "a.test b.test", ""},
		{"https://user:pw@a.test/path?sig=x#y", "a.test a.test:8443", "user"},
		{"https://a.test:8443/", "a.test:8443", "a.test"},
		{"https://*.a.test/*", "b.a.test", "a.test"},
		{"a.test/v2/", "a.test", ""},
		{"https://a.test/,b,https://c.test/x.zip,d.test", "a.test b c.test d.test", ""},
		{"https://a.test/x?ids=one,two;three", "a.test", "two three"},
		{"https://a.test/x?y=1,https://b.test", "a.test b.test", ""},
		{"bücher.test", "xn--bcher-kva.test", ""},
		{"10.1.0.4 ::1 [fd00::4]:8443 [fd00::5]", "10.1.0.4 ::1 [fd00::4]:8443 fd00::5", "110.1.0.4 fd00::4"},
		{"10.1.2.3/16, fd00::/8", "10.1.9.9 fd00::1", "10.2.0.1 a.test"},
		{"ALL", "a.test ::1", ""},
		{"*", "a.test", ""},
		{"downloads", "releases.hashicorp.com release-assets.githubusercontent.com get.pulumi.com", "github.com downloads"},
		{"Package-Registries", "registry.npmjs.com files.pythonhosted.org npm.pkg.github.com release-assets.githubusercontent.com", "github.com storage.googleapis.com"},
		{"image-registries", "registry-1.docker.io cdn03.quay.io shop.westeurope.data.azurecr.io d2glxqk2uabbnd.cloudfront.net", "other.cloudfront.net auth.docker.io acct.blob.core.windows.net"},
		{"git-hosts", "github.com dev.azure.com shop.visualstudio.com", "api.github.com vssps.dev.azure.com"},
	} {
		t.Run(c.typed, func(t *testing.T) {
			list, err := Parse(c.typed)
			if err != nil {
				t.Fatal(err)
			}
			wantMatches(t, list, c.yes, c.no)
		})
	}
}

func TestParseExplains(t *testing.T) {
	for typed, want := range map[string]string{
		"*a.test":                         `"*a.test": "*" can stand only`,
		"a.*.test":                        "whole labels",
		"10.*":                            "10.0.0.0/8",
		"10.1":                            "not a whole IP address",
		"10.0.0.256":                      "not a whole IP address",
		"*.10.0.0.1":                      "not a whole IP address",
		"10.0.0.0/33":                     "not a network",
		"10.0.0.0/255.0.0.0":              "not a network",
		"a.test:0":                        "port",
		"a..test":                         "not a host name",
		"true":                            "reads like a switch",
		"download":                        `"downloads"`,
		"--":                              "reads like a flag",
		"a.test https://u:SECRET/x@host":  "entry 2",
		"https://a.test/?sig=SECRET,b.io": "give the URL's host alone",
	} {
		if _, err := Parse(typed); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Parse(%q): %v, want %q", typed, err, want)
		}
	}
}

func TestFromNoProxy(t *testing.T) {
	list := FromNoProxy("corp.test, .svc *.local,<-loopback>,10.*,bad!,all,10.0.0.0/8,192.168.1.1,[::2],db.test:5432")
	wantMatches(t, list,
		"corp.test git.corp.test a.svc a.local 10.9.9.9 192.168.1.1 ::2 db.test:5432",
		"notcorp.test svc 11.0.0.1 192.168.1.10 db.test other.test")
	wantMatches(t, FromNoProxy("*"), "a.test 10.0.0.1", "")
}

func TestScope(t *testing.T) {
	for typed, want := range map[string]ca.Scope{
		"b.test *.a.test a.test:8443 ::1": {Hosts: []string{"::1", "a.test", "b.test"}},
		"a.test all":                      {All: true},
	} {
		list, _ := Parse(typed)
		if got, err := list.Scope(); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %+v, %v", typed, got, err)
		}
	}
	list, _ := Parse("10.0.0.0/8")
	if _, err := list.Scope(); err == nil {
		t.Error("a network has no scope")
	}
}

// Whatever a list matches, its CA may sign for.
func FuzzScopeCoversMatches(f *testing.F) {
	f.Add("*.a.test, https://b.test:8443/x?y,z", "c.a.test")
	f.Add("downloads ::1", "::1")
	f.Fuzz(func(t *testing.T, typed, host string) {
		list, err := Parse(typed)
		scope, unsigned := list.Scope()
		host, invalid := hostname.Normalize(host)
		if err != nil || unsigned != nil || invalid != nil || scope.All || !list.Match(inspect.Target{Host: host, Port: 443}) {
			return
		}
		_, notAddress := netip.ParseAddr(host)
		if !slices.ContainsFunc(scope.Hosts, func(name string) bool {
			return host == name || notAddress != nil && strings.HasSuffix(host, "."+name)
		}) {
			t.Errorf("%q matches %q, outside %v", typed, host, scope.Hosts)
		}
	})
}
