package egress

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestWindows(t *testing.T) {
	for proxies, want := range map[string]System{
		"":                           {},
		"a:1":                        {HTTPS: "a:1", HTTP: "a:1"},
		"http://a:1 b:2":             {HTTPS: "http://a:1", HTTP: "http://a:1"},
		"http=a:1;HTTPS=b:2;ftp=c:3": {HTTPS: "b:2", HTTP: "a:1"},
		"http=a:1":                   {HTTP: "a:1"},
		"http=a:1;https=;socks=c:3":  {HTTPS: "socks4://c:3", HTTP: "a:1"},
	} {
		if diff := cmp.Diff(want, fromWindows("", proxies, ""), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%q: %s", proxies, diff)
		}
	}
	want := System{PAC: "http://wpad.test/a.pac", Exceptions: Exceptions{"10.*", "*.corp.test", "<local>"}}
	if diff := cmp.Diff(want, fromWindows("http://wpad.test/a.pac ", "", "10.*; *.corp.test;<local>")); diff != "" {
		t.Error(diff)
	}
}

const scutilOutput = `<dictionary> {
  ExceptionsList : <array> {
    0 : *.local
    1 : 169.254/16
  }
  ExcludeSimpleHostnames : 1
  FTPPassive : 1
  HTTPEnable : 0
  HTTPPort : 8080
  HTTPProxy : off.test
  HTTPSEnable : 1
  HTTPSPort : 3128
  HTTPSProxy : proxy.test
  ProxyAutoConfigEnable : 1
  ProxyAutoConfigURLString : http://wpad.test/a.pac
  SOCKSEnable : 1
  SOCKSPort : 1080
  SOCKSProxy : ::1
  __SCOPED__ : <dictionary> {
    en0 : <dictionary> {
      ExceptionsList : <array> {
        0 : scoped.test
      }
      HTTPSProxy : scoped.test
    }
  }
}
`

func TestMacOS(t *testing.T) {
	want := System{
		PAC: "http://wpad.test/a.pac", HTTPS: "http://proxy.test:3128", HTTP: "socks5h://[::1]:1080",
		Exceptions: Exceptions{"*.local", "169.254/16", "<local>"},
	}
	if diff := cmp.Diff(want, fromScutil(scutilOutput)); diff != "" {
		t.Error(diff)
	}
}

func TestExceptions(t *testing.T) {
	exceptions := Exceptions{"<local>", "<-loopback>", "10.*", "*.Corp.test", ".dot.test", "172.16/12", "[fd00::1]", "port.test:8443", "http://plain.test", "exact.test"}
	for host, want := range map[string]bool{
		"wiki": true, "10.1.0.4": true, "a.b.corp.test": true, "a.dot.test": true, "172.20.0.1": true, "fd00::1": true, "exact.test": true,
		"110.1.0.4": false, "corp.test": false, "172.32.0.1": false, "fd00::2": false, "port.test": false, "plain.test": false, "a.exact.test": false,
	} {
		if got := exceptions.Match("https", inspect.Target{Host: host, Port: 443}); got != want {
			t.Errorf("%s: %v", host, got)
		}
	}
	if !exceptions.Match("https", inspect.Target{Host: "port.test", Port: 8443}) || !exceptions.Match("http", inspect.Target{Host: "plain.test", Port: 80}) {
		t.Error("an entry's port or scheme did not match")
	}
}

// No text makes an empty exception, which would be a pattern for nothing, or stops a match.
func FuzzSettings(f *testing.F) {
	f.Add(scutilOutput)
	f.Add("http=a:1;<local>;[::1]:8;10/8")
	f.Fuzz(func(t *testing.T, text string) {
		for _, entry := range append(fromScutil(text).Exceptions, fromWindows(text, text, text).Exceptions...) {
			if entry == "" || !(Exceptions{entry, "*"}).Match("https", inspect.Target{Host: "a.test", Port: 443}) {
				t.Errorf("the entry %q", entry)
			}
		}
	})
}
