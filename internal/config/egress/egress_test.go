package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
)

func TestParseURL(t *testing.T) {
	for typed, want := range map[string]string{
		"proxy.test:3128":                     "http proxy.test:3128  ",
		`"HTTP://Proxy.Test/"`:                "http proxy.test:80  ",
		"https://proxy.test":                  "https proxy.test:443  ",
		"[::1]:3128":                          "http [::1]:3128  ",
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
		"socks5h://ci:SECRET@proxy.test": "SOCKS",
		"ftp://ci:SECRET@proxy.test":     "scheme",
		"http://ci:SECRET":               "port",
		"http://ci:SECRET@":              "host name",
		"http://wpad.test/proxy.pac":     "PAC",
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
		Proxy:  proxy,
		Getenv: func(name string) string { return env[name] },
		IsSelf: func(host, _ string) bool { return host == "self" },
	}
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
		{"", variables{"HTTPS_PROXY": "a:1", "ALL_PROXY": "socks5://a:2"}, "http://a:1", "http://a:1"},
		{"", variables{"HTTPS_PROXY": "self:1", "HTTP_PROXY": "self:1"}, "direct", "direct"},
		{"", variables{"HTTPS_PROXY": "self:1", "https_proxy": "b:1"}, "http://b:1", "direct"},
	} {
		routes, err := New(settings(c.flag, c.env))
		if err != nil || Describe(routes.HTTPS) != c.https || Describe(routes.HTTP) != c.http {
			t.Errorf("%q %v: got %v and %v, %v", c.flag, c.env, routes.HTTPS, routes.HTTP, err)
		}
		if none := c.https == direct && c.http == direct; none != (routes.Func() == nil) {
			t.Errorf("%q %v: Func must be nil exactly when there is no parent", c.flag, c.env)
		}
	}
}

func TestUnusableParentIsNeverSkipped(t *testing.T) {
	_, err := New(settings("", variables{"all_proxy": "socks5://a:1"}))
	if failure, ok := errors.AsType[*EnvironmentError](err); !ok || failure.Variable != "all_proxy" {
		t.Errorf("SOCKS in the environment: %v", err)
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
		if parent := routes.Func()("https", inspect.Target{Host: host, Port: 443}); parent != nil {
			t.Errorf("%s goes through %v", host, parent)
		}
	}
	if parent := routes.Func()("https", inspect.Target{Host: "outside.test", Port: 443}); parent.String() != "http://ci:new@parent:1" {
		t.Errorf("outside.test goes through %v", parent)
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
