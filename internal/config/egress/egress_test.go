package egress

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pac"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

func TestParseURL(t *testing.T) {
	for typed, want := range map[string]string{
		"proxy.test:3128":                     "http proxy.test:3128  ",
		`"HTTP://Proxy.Test/"`:                "http proxy.test:80  ",
		"https://proxy.test":                  "https proxy.test:443  ",
		"[::1]:3128":                          "http [::1]:3128  ",
		"SOCKS5H://ci:x@proxy.test":           "socks5h proxy.test:1080 ci x",
		"socks://proxy.test:1/":               "socks5 proxy.test:1  ",
		"quic://gateway.test":                 "quic gateway.test:8899  ",
		"127.1:3128":                          "http 127.0.0.1:3128  ",
		"ci:p%401@proxy.test:1":               "http proxy.test:1 ci p@1",
		"http://ci:p@s/s#w?r:d@proxy.test:1/": "http proxy.test:1 ci p@s/s#w?r:d",
		"ci:a://b@proxy.test:1":               "http proxy.test:1 ci a://b",
		`http://CORP\ann:100%@proxy.test:1`:   `http proxy.test:1 CORP\ann 100%`,
		"http://ann@corp.test:x@proxy.test:1": "http proxy.test:1 ann@corp.test x",
		"http://:@proxy.test:1":               "http proxy.test:1  ",
	} {
		u, err := parseURL(typed)
		if err != nil {
			t.Errorf("parseURL(%q): %v", typed, err)
			continue
		}
		password, _ := u.User.Password()
		if got := fmt.Sprint(u.Scheme, " ", u.Host, " ", u.User.Username(), " ", password); got != want {
			t.Errorf("parseURL(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestParseURLExplainsWithoutThePassword(t *testing.T) {
	for typed, want := range map[string]string{
		"socks6://ci:SECRET@proxy.test": "scheme",
		"ftp://ci:SECRET@proxy.test":    "scheme",
		"http://ci:SECRET":              "port",
		"http://ci:SECRET@":             "host name",
		"http://wpad.test/proxy.pac":    "PAC",
	} {
		if _, err := parseURL(typed); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("parseURL(%q): %v, want %q", typed, err, want)
		}
	}
}

// Any password survives, whether or not it was escaped.
func FuzzPassword(f *testing.F) {
	f.Add("p@ss:/?#word")
	f.Add("100% \"sure\"")
	f.Fuzz(func(t *testing.T, password string) {
		forms := []string{url.PathEscape(password)}
		if !strings.Contains(password, "%") {
			forms = append(forms, password)
		}
		for _, form := range forms {
			u, err := parseURL("http://ci:" + form + "@proxy.test:3128")
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := u.User.Password(); got != password || u.Host != "proxy.test:3128" {
				t.Errorf("%q became %q at %s", form, got, u.Host)
			}
		}
	})
}

type variables map[string]string

func settings(proxy string, env variables) Settings {
	return Settings{
		Proxy: proxy,
		Network: pac.Network{
			Lookup: func(context.Context, string) []netip.Addr { return nil },
			Roots:  func() *x509.CertPool { return nil },
			Own:    func() []netip.Addr { return nil },
		},
		Getenv: func(name string) string { return env[name] },
		IsSelf: func(host, _ string) bool { return host == "self" },
	}
}

// ways lists the parents that lead to a host, and any error.
func ways(t *testing.T, routes Routes, scheme, host string) string {
	parents, err := routes.parents(t.Context(), scheme, inspect.Target{Host: host, Port: 443})
	var words []string
	for _, parent := range parents {
		if parent == nil {
			words = append(words, direct)
		} else {
			words = append(words, parent.String())
		}
	}
	if err != nil {
		words = append(words, err.Error())
	}
	return strings.Join(words, " ")
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		flag        string
		env         variables
		https, http string
	}{
		{"", nil, "direct", "direct"},
		{"a:1", variables{"HTTPS_PROXY": "socks5://b"}, "http://a:1", "http://a:1"},
		{"Direct", variables{"HTTPS_PROXY": "b:1"}, "direct", "direct"},
		{"", variables{"https_proxy": "a:1"}, "http://a:1", "direct"},
		{"", variables{"http_proxy": "a:1"}, "direct", "http://a:1"},
		{"", variables{"HTTPS_PROXY": "a:1", "https_proxy": "b:1", "all_proxy": "c:1"}, "http://a:1", "http://c:1"},
		{"", variables{"HTTPS_PROXY": `""`, "https_proxy": "b:1"}, "http://b:1", "direct"},
		{"", variables{"HTTPS_PROXY": "a:1", "ALL_PROXY": "ftp://a:2"}, "http://a:1", "http://a:1"},
		{"", variables{"ALL_PROXY": "socks5h://a:2"}, "socks5h://a:2", "socks5h://a:2"},
		{"quic://self:1", nil, "quic://self:1", "quic://self:1"},
		{"", variables{"HTTPS_PROXY": "self:1", "HTTP_PROXY": "self:1"}, "direct", "direct"},
		{"", variables{"HTTPS_PROXY": "self:1", "https_proxy": "b:1"}, "http://b:1", "direct"},
	} {
		routes, err := New(settings(c.flag, c.env))
		if err != nil || ways(t, routes, "https", "a.test") != c.https || ways(t, routes, "http", "a.test") != c.http {
			t.Errorf("%q %v: got %v and %v, %v", c.flag, c.env, routes.secure, routes.plain, err)
		}
		if none := c.https == direct && c.http == direct; none != (routes.Func() == nil) {
			t.Errorf("%q %v: Func must be nil exactly when there is no parent", c.flag, c.env)
		}
	}
}

func TestUnusableParentIsNeverSkipped(t *testing.T) {
	_, err := New(settings("", variables{"all_proxy": "ftp://a:1"}))
	if failure, ok := errors.AsType[*EnvironmentError](err); !ok || failure.Variable != "all_proxy" {
		t.Errorf("an unknown scheme in the environment: %v", err)
	}
	if _, err := New(settings("self:1", nil)); err == nil {
		t.Error("a flag that names this proxy was accepted")
	}
}

func TestBypassAndLogin(t *testing.T) {
	s := settings("http://old:old@parent:1", variables{"NO_PROXY": "corp.test", "no_proxy": "10.0.0.0/8"})
	s.Bypass, _ = pattern.ParseBypass("flag.test")
	s.Login = url.UserPassword("ci", "new")
	routes, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"git.corp.test", "10.1.0.4", "a.flag.test", "localhost", "app.localhost", "127.0.0.9", "::1", "169.254.0.1"} {
		if parent := ways(t, routes, "https", host); parent != direct {
			t.Errorf("%s goes through %v", host, parent)
		}
	}
	if parent := ways(t, routes, "https", "outside.test"); parent != "http://ci:new@parent:1" {
		t.Errorf("outside.test goes through %v", parent)
	}
}

// pacFile returns the path of a file that answers so for every host.
func pacFile(t *testing.T, answer string) string {
	path := filepath.Join(t.TempDir(), "proxy.pac")
	if err := os.WriteFile(path, fmt.Appendf(nil, "function FindProxyForURL() { return %q }", answer), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPAC(t *testing.T) {
	for answer, want := range map[string]string{
		"":                               "direct",
		"PROXY a:1;proxy  b ; DIRECT;":   "http://ci:x@a:1 http://ci:x@b:80 direct",
		"HTTPS a; SOCKS b:1; SOCKS5 c:1": "https://ci:x@a:443 socks4://ci:x@b:1 socks5h://ci:x@c:1",
		"PROXY http://b:1; QUIC a:1":     "http://ci:x@b:1",
		"QUIC a:1; DIRECT":               "direct proxy.pac names a proxy that tlsmedic cannot use: QUIC a:1",
		"PROXY self:1; PROXY b:1":        "http://ci:x@b:1",
		"PROXY self:1":                   "proxy.pac names no proxy that tlsmedic can use for a.test: PROXY self:1",
		"a:1":                            "proxy.pac names no proxy that tlsmedic can use for a.test: a:1",
	} {
		s := settings("", variables{"HTTPS_PROXY": "ignored:1", "NO_PROXY": "corp.test"})
		s.PAC, s.Login = pacFile(t, answer), url.UserPassword("ci", "x")
		routes, err := New(s)
		if err != nil {
			t.Fatal(err)
		}
		if got := ways(t, routes, "https", "a.test"); strings.Replace(got, "the PAC file "+s.PAC, "proxy.pac", 1) != want {
			t.Errorf("%q: %s", answer, got)
		}
		if got := ways(t, routes, "https", "git.corp.test"); got != direct {
			t.Errorf("%q: a host of NO_PROXY goes through %s", answer, got)
		}
	}
}

// Only an answer that says so, or says nothing, leads to a direct connection.
func FuzzAnswer(f *testing.F) {
	f.Add("PROXY a:1; SOCKS5 [::1]:2; DIRECT")
	f.Fuzz(func(t *testing.T, answer string) {
		parents, _ := parseAnswer(answer)
		for _, parent := range parents {
			if parent == nil && strings.TrimSpace(answer) != "" && !strings.Contains(strings.ToLower(answer), direct) {
				t.Error("it goes direct")
			}
			if parent != nil && (parent.Port() == "" || parent.Scheme == linkScheme) {
				t.Errorf("it names %v", parent)
			}
		}
	})
}

const (
	gonePAC   = "http://gone.test/proxy.pac"
	unfetched = "the PAC file at http://gone.test could not be fetched: its name has no address"
)

func TestSystemSettingsComeLast(t *testing.T) {
	fixed := System{HTTPS: "system:1", Exceptions: Exceptions{"*.corp.test"}}
	for _, c := range []struct {
		flag       string
		env        variables
		system     System
		host, want string
	}{
		{"", nil, fixed, "a.test", "http://system:1"},
		{"", nil, fixed, "git.corp.test", "direct"},
		{"", variables{"HTTPS_PROXY": "self:1"}, fixed, "a.test", "http://system:1"},
		{"", variables{"HTTPS_PROXY": "a:1"}, fixed, "git.corp.test", "http://a:1"},
		{"direct", nil, fixed, "a.test", "direct"},
		{"", nil, System{PAC: "http://wpad/wpad.dat", Guessed: true}, "a.test", "direct the PAC file at http://wpad could not be fetched: its name has no address"},
		{"", nil, System{HTTPS: "self:1"}, "a.test", "direct"},
		{"", nil, System{HTTPS: "system:1", PAC: pacFile(t, "PROXY pac:1")}, "a.test", "http://pac:1"},
		{"", nil, System{HTTPS: "system:1", PAC: pacFile(t, "PROXY pac:1"), Exceptions: fixed.Exceptions}, "git.corp.test", "http://pac:1"},
		{"", nil, System{HTTPS: "ftp://system:1", PAC: pacFile(t, "PROXY pac:1")}, "a.test", "http://pac:1"},
		{"", nil, System{HTTPS: "system:1", PAC: gonePAC}, "a.test", "http://system:1 " + unfetched},
		{"", nil, System{HTTPS: "system:1", PAC: gonePAC, Exceptions: fixed.Exceptions}, "git.corp.test", "direct " + unfetched},
		{"", nil, System{HTTP: "system:1", PAC: gonePAC}, "a.test", unfetched},
	} {
		s := settings(c.flag, c.env)
		s.System = func() System { return c.system }
		routes, err := New(s)
		if got := ways(t, routes, "https", c.host); got != c.want || err != nil {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}

func TestDirectFallbackIsOptIn(t *testing.T) {
	for _, c := range []struct{ proxy, pac, without, with string }{
		{"a:1", "", "http://a:1", "http://a:1 direct"},
		{"", pacFile(t, "PROXY a:1; DIRECT"), "http://a:1 direct", "http://a:1 direct"},
		{"", gonePAC, unfetched, "direct " + unfetched},
	} {
		for optedIn, want := range map[bool]string{false: c.without, true: c.with} {
			s := settings(c.proxy, nil)
			s.PAC, s.FallBackDirect = c.pac, optedIn
			routes, err := New(s)
			if got := ways(t, routes, "https", "a.test"); got != want || err != nil {
				t.Errorf("%+v, %v: %s, %v", c, optedIn, got, err)
			}
		}
	}
}

func TestAbsentShareIsOutOfReachAndAMistypedNameIsNot(t *testing.T) {
	s := settings("", nil)
	s.PAC = filepath.Join(t.TempDir(), "share", "proxy.pac")
	if _, err := New(s); err == nil {
		t.Error("it starts with no way out")
	}
	s.FallBackDirect = true
	routes, err := New(s)
	if got := ways(t, routes, "https", "a.test"); err != nil || !strings.HasPrefix(got, "direct the PAC file "+s.PAC+" could not be fetched") {
		t.Errorf("%s, %v", got, err)
	}
	s.PAC = filepath.Join(t.TempDir(), "porxy.pac")
	if _, err := New(s); err == nil {
		t.Error("it starts with a file that its folder does not have")
	}
}

func TestSelf(t *testing.T) {
	lookup := func(host string) []netip.Addr {
		if host == "alias.test" {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}
		}
		return nil
	}
	for _, c := range []struct {
		listener, parent string
		want             bool
	}{
		{"127.0.0.1:8899", "127.0.0.1:8899", true},
		{"127.0.0.1:8899", "LocalHost.:8899", true},
		{"127.0.0.1:8899", "proxy.localhost:8899", true},
		{"127.0.0.1:8899", "[::1]:8899", true},
		{"127.0.0.1:8899", "[::ffff:127.0.0.1]:8899", true},
		{"127.0.0.1:8899", "0.0.0.0:8899", true},
		{"127.0.0.1:8899", ":8899", true},
		{"127.0.0.1:8899", "alias.test:8899", true},
		{"127.0.0.1:8899", "other.test:8899", false},
		{"127.0.0.1:8899", "localhost:3128", false},
		{"127.0.0.1:8899", "127.0.0.2:8899", false},
		{"0.0.0.0:8899", "127.0.0.2:8899", true},
		{"[::]:8899", "localhost:8899", true},
		{"0.0.0.0:8899", "203.0.113.77:8899", false},
	} {
		parent, err := parseURL(c.parent)
		if err != nil {
			t.Fatal(err)
		}
		if got := Self(netip.MustParseAddrPort(c.listener), lookup)(parent.Hostname(), parent.Port()); got != c.want {
			t.Errorf("listening on %s, %s is this proxy: %v", c.listener, c.parent, got)
		}
	}
}
