package environ

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// chaining returns a plan, and a function that tells which parent is behind a URL or port of its proxy.
func chaining() (plan Plan, parentAt func(string) string) {
	var parents []string
	plan = tunnelling()
	plan.PortVia = func(parent string) (string, error) {
		if strings.HasPrefix(parent, "socks4") {
			return "", errors.New("not supported")
		}
		parents = append(parents, parent)
		return fmt.Sprint(2000 + len(parents) - 1), nil
	}
	return plan, func(address string) string {
		for i, parent := range parents {
			if strings.TrimPrefix(address, "http://127.0.0.1:") == fmt.Sprint(2000+i) {
				return parent
			}
		}
		return "none, at " + address
	}
}

func TestAClientKeepsItsOwnProxyAsItsParent(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".npmrc"), []byte("\ufeffproxy=http://user:1\r\nhttps-proxy = \"http://ci:${PASSWORD}@user:2\" ; office\r\n"))
	write(t, filepath.Join(home, ".yarnrc.yml"), []byte("httpsProxy: 'http://yarn:3'\n"))
	write(t, filepath.Join(home, "project", ".npmrc"), []byte("#proxy=http://old:1\nproxy=http://project:4\n"))
	write(t, filepath.Join(home, "project", "package.json"), nil)
	t.Chdir(filepath.Dir(write(t, filepath.Join(home, "project", "src", "index.js"), nil)))

	plan, parentAt := chaining()
	plan.Rung = Decrypt
	env := apply(t, plan, Env{
		"HOME=" + home, "PASSWORD=p#w", "PIP_PROXY=socks5h://pip:5", "ALL_PROXY=socks5://all:6", "NO_PROXY=corp.test",
		javaVariable + "=-Dhttps.proxyHost=java -Dhttps.proxyUser=ci -Dhttps.proxyPassword=pw -Dhttp.nonProxyHosts=*.corp",
	})
	java := splitOptions(env.Get(javaVariable))
	for address, want := range map[string]string{
		env.Get("npm_config_https_proxy"): "http://ci:p#w@user:2",
		env.Get("npm_config_proxy"):       "http://project:4",
		env.Get("YARN_HTTPS_PROXY"):       "http://yarn:3",
		env.Get("PIP_PROXY"):              "socks5h://pip:5",
		java.property("https.proxyPort"):  "http://ci:pw@java:443",
	} {
		if got := parentAt(address); got != want {
			t.Errorf("the parent is %s, want %s", got, want)
		}
	}
	if env.Get("HTTPS_PROXY") != proxyURL || env.Get("ALL_PROXY") != "socks5://all:6" || !strings.Contains(env.Get("NO_PROXY"), "corp") {
		t.Errorf("the other clients get %v", env)
	}
	if !strings.HasPrefix(java.property(nonProxyHosts), "*.corp|localhost") {
		t.Errorf("Java gets %v", java)
	}
}

func TestAClientThatCannotBeOverriddenKeepsItsExceptions(t *testing.T) {
	for file, text := range map[string]string{".curlrc": "--proxy corp:1", ".wgetrc": "https_proxy = corp:1", ".npmrc": "proxy=socks4://corp:1"} {
		home := t.TempDir()
		write(t, filepath.Join(home, file), []byte(text))
		plan, _ := chaining()
		plan.Observes = func(string) bool { return true }
		if env := apply(t, plan, Env{"HOME=" + home, "NO_PROXY=corp.test"}); !strings.HasPrefix(env.Get("NO_PROXY"), "corp.test,") || env.Get("npm_config_proxy") != "" {
			t.Errorf("with %s: %v", file, env)
		}
	}
}

func TestGitsProxiesAreOverriddenForTheCommand(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	home := t.TempDir()
	write(t, filepath.Join(home, ".gitconfig"), []byte("[http]\nproxy = old:1\n[include]\npath = office\n[http \"https://inside.test\"]\nproxy =\n"))
	write(t, filepath.Join(home, "office"), []byte("[http]\nproxy = ci:pw@corp\n[http \"https://Forge.test\"]\nproxy = socks5h://corp:2\n"))
	plan, parentAt := chaining()
	env := apply(t, plan, Env{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", gitCount + "=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=c"})
	var got []string
	for _, setting := range readGitSettings(userOf(env)).matching("proxy") {
		got = append(got, setting.key+" "+parentAt(setting.value))
	}
	if want := []string{"http.proxy http://ci:pw@corp:1080", "http.https://Forge.test.proxy socks5h://corp:2"}; !slices.Equal(got, want) || env.Get("GIT_CONFIG_KEY_0") != "a.b" {
		t.Errorf("git has %q in %v", got, env)
	}
}

func TestGitKeepsAProxyThatNeedsItsHelp(t *testing.T) {
	for _, setting := range []gitSetting{{"http.proxy", "http://ann@corp:1"}, {"remote.origin.proxy", "http://corp:1"}} {
		if parent, ok := setting.parent(); ok {
			t.Errorf("%v became %s", setting, parent)
		}
	}
}

// A value reads the same however the line around it is written.
func FuzzSettings(f *testing.F) {
	f.Add("http://ci:p#w=@corp:1")
	f.Add(`C:\My Roots\ca.pem`)
	file := filepath.Join(f.TempDir(), "settings")
	f.Fuzz(func(t *testing.T, value string) {
		if strings.ContainsAny(value, "\"'\r\n") {
			t.Skip()
		}
		write(t, file, []byte(fmt.Sprintf("# ca-file=no\r\nca-file=\"%[1]s\"\r\n  caFile: '%[1]s' # note\nother=no\n--ca_file \"%[1]s\"", value)))
		if got := userOf(nil).settings("cafile", file); !slices.Equal(got, []string{value, value, value}) {
			t.Errorf("%q was read as %q", value, got)
		}
	})
}
