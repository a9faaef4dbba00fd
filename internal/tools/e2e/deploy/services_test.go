package deploy

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

func TestSystemdUnits(t *testing.T) {
	analyze := e2e.Tool(t, "systemd-analyze")
	for name, scope := range map[string]string{"tlsmedic.service": "--system", "user/tlsmedic.service": "--user"} {
		dir := t.TempDir()
		unit := write(t, dir, "tlsmedic.service", strings.Replace(read(t, "deploy/systemd/"+name), "/usr/bin/tlsmedic", binary, 1))
		verify := command(t, analyze, "verify", scope, "--man=no", unit)
		verify.Env = append(verify.Env, "XDG_RUNTIME_DIR="+dir)
		// An unknown key draws only a warning.
		if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "tlsmedic.service") {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

// An old systemd drops a line that has a specifier it does not know, and ignores LoadCredential.
func TestSystemdLoginFailsClosed(t *testing.T) {
	recipe := regexp.MustCompile(`LoadCredential=(\w+):.*\nEnvironment=TLSMEDIC_AUTH_FILE=(.*)`).FindStringSubmatch(read(t, "docs/deploy.md"))
	if recipe == nil || recipe[2] != "/run/credentials/tlsmedic.service/"+recipe[1] {
		t.Fatalf("the recipe is %q", recipe)
	}
	wantNoStart(t, map[string]string{"TLSMEDIC_AUTH_FILE": filepath.Join(t.TempDir(), recipe[2])}, "--auth-file")
}

func TestUserUnitSuggestsALimitedCA(t *testing.T) {
	list := regexp.MustCompile(`TLSMEDIC_INTERCEPT=(\S+)\.\n`).FindStringSubmatch(read(t, "deploy/systemd/user/tlsmedic.service"))
	if list == nil {
		t.Fatal("it suggests nothing")
	}
	l := lab.Start(t)
	l.Site("listed.test", &lab.Origin{})
	resp, err := startProxy(t, l, "--intercept", list[1]+",listed.test").client.Get(l.URL("listed.test", "/"))
	check(t, err)
	defer resp.Body.Close()
	if signer := resp.TLS.VerifiedChains[0][1]; !slices.Contains(signer.PermittedDNSDomains, "listed.test") {
		t.Errorf("with %s, %s is limited to %q", list[1], signer.Subject, signer.PermittedDNSDomains)
	}
}

func TestLaunchdAgent(t *testing.T) {
	const toJSON = "import json, plistlib, sys; json.dump(plistlib.load(open(sys.argv[1], 'rb')), sys.stdout)"
	parse := command(t, e2e.Tool(t, "python3"), "-c", toJSON, "deploy/launchd/tlsmedic.plist")
	parse.Env = nil // a version manager may need the real home
	var agent struct {
		ProgramArguments     []string
		EnvironmentVariables map[string]string
	}
	check(t, json.Unmarshal([]byte(output(t, parse)), &agent))

	home := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(home, "Library/Logs"), 0o755))
	listen, admin := freeAddresses(t)
	serve := command(t, agent.ProgramArguments[0], agent.ProgramArguments[1:]...)
	serve.Env = append(serve.Env, "HOME="+home, "TLSMEDIC_LISTEN="+listen, "TLSMEDIC_ADMIN="+admin)
	for name, value := range agent.EnvironmentVariables {
		serve.Env = append(serve.Env, name+"="+value)
	}
	start(t, serve, "http://"+admin+"/readyz")
	_, err := os.Stat(filepath.Join(home, "Library/Logs/tlsmedic.log"))
	check(t, err)
}

func TestCompose(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []struct{ Type, Source, Target string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	config := output(t, command(t, e2e.Tool(t, "docker-compose"), "--file", "deploy/compose/compose.yaml", "config", "--format", "json"))
	check(t, json.Unmarshal([]byte(config), &project))

	mounted := t.TempDir() // what the containers would see
	for name, service := range project.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				data, err := os.ReadFile(volume.Source)
				check(t, err)
				write(t, mounted, volume.Target, string(data))
			}
		}
	}
	wantText(t, output(t, command(t, e2e.Tool(t, "promtool"), "check", "config", filepath.Join(mounted, "etc/prometheus/prometheus.yml"))), "1 rule files found")

	var provisioning struct {
		Providers []struct{ Options struct{ Path string } }
	}
	readYAML(t, "deploy/compose/grafana-dashboards.yml", &provisioning)
	_, err := os.Stat(filepath.Join(mounted, provisioning.Providers[0].Options.Path, "tlsmedic.json"))
	check(t, err)
	var sources struct{ Datasources []struct{ URL string } }
	readYAML(t, "deploy/compose/grafana-datasource.yml", &sources)
	wantText(t, sources.Datasources[0].URL, "http://prometheus:9090")

	wantScrapable(t, wantServes(t, project.Services["tlsmedic"].Environment))
}

// wantScrapable asks by the name that Compose's Prometheus uses, which the admin listener must accept.
func wantScrapable(t *testing.T, admin string) {
	t.Helper()
	var prometheus struct {
		Jobs []struct {
			Static []struct{ Targets []string } `json:"static_configs"`
		} `json:"scrape_configs"`
	}
	readYAML(t, "deploy/compose/prometheus.yml", &prometheus)
	req, err := http.NewRequest(http.MethodGet, "http://"+admin+"/metrics", nil)
	check(t, err)
	req.Host = prometheus.Jobs[0].Static[0].Targets[0]
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Errorf("a scrape of %s gets %s", req.Host, resp.Status)
	}
}
