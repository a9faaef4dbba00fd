package dnscheck

import (
	"fmt"
	"slices"
	"testing"
)

const scutilSample = `DNS configuration

resolver #1
  search domain[0] : corp.example
  nameserver[0] : 8.8.8.8
  nameserver[1] : 2001:4860:4860::8888
  flags    : Request A records

resolver #2
  domain   : corp.example
  nameserver[0] : 10.0.0.2
  flags    : Supplemental, Request A records

resolver #3
  domain   : local
  options  : mdns

resolver #4
  domain   : lab.corp.example.
  nameserver[0] : 127.0.0.1
  port     : 8600

DNS configuration (for scoped queries)

resolver #1
  nameserver[0] : 192.168.1.1
  if_index : 6 (en0)
`

func TestNamesGoToTheServersOfTheirRule(t *testing.T) {
	conf := parseScutil(scutilSample)
	for name, want := range map[string]string{
		"example.org":          `["8.8.8.8:53" "[2001:4860:4860::8888]:53"] [""]`,
		"git.corp.example":     `["10.0.0.2:53"] ["" "corp.example"]`,
		"git":                  `["10.0.0.2:53"] ["corp.example"]`,
		"db.lab.corp.example.": `["127.0.0.1:8600"] [""]`,
		"printer.local":        `[] [""]`,
	} {
		servers, suffixes := conf.route(name)
		if got := fmt.Sprintf("%q %q", servers, suffixes); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	conf.addSplit(".", []string{"10.9.9.9"})
	if servers, _ := conf.route("example.org"); !slices.Equal(servers, []string{"10.9.9.9:53"}) {
		t.Errorf("a rule for all names gave %q", servers)
	}
}

func TestTraceFollowsASplit(t *testing.T) {
	usual, office := forward(t, always(good)), forward(t, always("@ A 10.1.0.4"))
	conf := settings{ndots: 1, servers: []string{usual.addr}}
	conf.addSplit("."+site, []string{office.addr})
	r := newResolver(t, Config{})
	r.settings = &watched[settings]{load: func() (settings, bool) { return conf, true }}
	r.systemSays("10.1.0.4")
	if a := r.Trace(t.Context(), r.Lookup(t.Context(), site)); a.Resolver != office.addr || usual.names() != nil {
		t.Errorf("got %+v, and the usual server heard %q", a, usual.names())
	}
	if !localOnly("git."+site, conf.privateDomains()) {
		t.Error("the reference resolver would be told a name of the split")
	}
}

func TestPublicServer(t *testing.T) {
	for server, want := range map[string]bool{"8.8.8.8:53": true, "10.0.0.2:53": false, "[::1]:53": false, azureResolver: false} {
		if publicServer(server) != want {
			t.Errorf("%s: want %v", server, want)
		}
	}
}

func FuzzScutil(f *testing.F) {
	f.Add(scutilSample, "git.corp.example")
	f.Fuzz(func(t *testing.T, text, name string) {
		servers, suffixes := parseScutil(text).route(name)
		for _, server := range servers {
			if again, err := ParseServer(server); again != server {
				t.Errorf("server %q: %v", server, err)
			}
		}
		if len(servers) > serverLimit || len(suffixes) == 0 {
			t.Errorf("%q, %q", servers, suffixes)
		}
	})
}
