package dnscheck

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestGetentIsAskedOnlyWhereAModuleMayKnowTheName(t *testing.T) {
	const desktop = "passwd: files sss\nhosts: files mdns4_minimal [NOTFOUND=return] dns myhostname # resolve\n"
	for _, c := range []struct{ conf, name, want string }{
		{"", site, "[192.0.2.1]"},
		{"hosts: files dns\n", site, "[192.0.2.1]"},
		{desktop, site, "[192.0.2.1]"},
		{desktop, "printer.local.", "[10.0.0.7]"},
		{desktop, "_gateway", "[10.0.0.7]"},
		{"hosts:\tfiles libvirt [ !UNAVAIL=return ] dns\r\n", site, "[10.0.0.7]"},
		{"hosts: files libvirt dns\n", "unknown.test", "[192.0.2.1]"},
	} {
		module := func(_ context.Context, name string) []netip.Addr {
			if name == "unknown.test" {
				return nil
			}
			return parseGetent("10.0.0.7        STREAM " + name + "\n10.0.0.7        DGRAM\n")
		}
		builtIn := func(context.Context, string, string) ([]netip.Addr, error) { return addresses("192.0.2.1"), nil }
		got, err := newNameService(writeFile(t, c.conf), module, builtIn).lookup(t.Context(), "ip", c.name)
		if fmt.Sprint(got) != c.want || err != nil {
			t.Errorf("%s with %q: %v, %v; want %s", c.name, c.conf, got, err, c.want)
		}
	}
}

func FuzzNameService(f *testing.F) {
	f.Add("hosts: files [NOTFOUND=return] dns\n")
	f.Add("fe80::1%eth0 STREAM x\n")
	f.Fuzz(func(t *testing.T, text string) {
		if modules := parseNSSwitch(text); strings.ContainsAny(strings.Join(modules, ""), "#[] \n") {
			t.Errorf("modules %q", modules)
		}
		if got := parseGetent(text); len(got) > addressLimit || slices.Contains(got, netip.Addr{}) {
			t.Errorf("addresses %v", got)
		}
	})
}

func TestAbsoluteNameStaysOffTheSearchList(t *testing.T) {
	server := forward(t, always(good))
	conf := writeFile(t, "search attic.test\noptions ndots:5\nnameserver "+server.addr+"\n")
	direct, system := newResolver(t, Config{Server: server.addr, ResolvConf: conf}), newResolver(t, Config{ResolvConf: conf})
	system.system = func(_ context.Context, _, name string) ([]netip.Addr, error) {
		if name != site+"." {
			return nil, errors.New("the dot was lost")
		}
		return addresses("192.0.2.1"), nil
	}
	for _, a := range []Answer{direct.Lookup(t.Context(), site+"."), system.Trace(t.Context(), system.Lookup(t.Context(), site+"."))} {
		if a.Failure != "" || a.Host != site || a.Name() != site+"." || a.SearchDomain != "" || a.Resolver != server.addr {
			t.Errorf("got %+v", a)
		}
	}
	if a := direct.Lookup(t.Context(), site); a.SearchDomain != "attic.test" {
		t.Errorf("the name with no dot shares the cache: %+v", a)
	}
}
