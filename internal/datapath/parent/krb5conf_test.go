//go:build !windows

package parent

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestProfileAsDistributionsAndAdministratorsWriteIt(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"first": `includedir DIR/conf.d
include DIR/first
[libdefaults]
  # default_realm = OLD.TEST
  dns_canonicalize_hostname = fallback
  ticket_lifetime = 10 hours
  permitted_enctypes = aes256-cts,aes128-cts
  default_ccache_name = FILE:/run/%{uid}/tickets
  dns_lookup_kdc = no`,
		"second":            "[libdefaults]\r\ndefault_realm = LATE.TEST\r\n[domain_realm]\r\n.Corp.test = CORP.TEST\r\n",
		"conf.d/corp.conf":  "[libdefaults]\ndefault_realm = CORP.TEST\n[realms]\nCORP.TEST = {\nauth_to_local_names = {\nkdc = nobody\n}\nkdc = dc1\nkdc = [::1]:750\n}\n",
		"conf.d/a.conf.bak": "[libdefaults]\ndefault_realm = SAVED.TEST\n",
	} {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KRB5_CONFIG", dir+"/none:"+dir+"/first:"+dir+"/second")
	t.Setenv("KRB5CCNAME", "")
	p, err := readProfile()
	if err != nil {
		t.Fatal(err)
	}
	c := p.config()
	if c.LibDefaults.DefaultRealm != "CORP.TEST" || c.LibDefaults.DNSLookupKDC || c.ResolveRealm("proxy.corp.test") != "CORP.TEST" {
		t.Errorf("%+v", c)
	}
	if len(c.Realms) != 1 || !slices.Equal(slices.Compact(slices.Sorted(slices.Values(c.Realms[0].KDC))), []string{"[::1]:750", "dc1:88"}) {
		t.Errorf("%+v", c.Realms)
	}
	if got := p.cacheName(); got != "FILE:/run/"+strconv.Itoa(os.Getuid())+"/tickets" {
		t.Error(got)
	}
}
