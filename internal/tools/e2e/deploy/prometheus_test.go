package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const rulesFile = "deploy/prometheus/rules.yml"

type rule struct {
	Alert, Record string
	Annotations   map[string]string
}

func readRules(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	readYAML(t, rulesFile, &file)
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

func TestRules(t *testing.T) {
	promtool := e2e.Tool(t, "promtool")
	output(t, command(t, promtool, "check", "rules", rulesFile))
	output(t, command(t, promtool, "test", "rules", "deploy/prometheus/rules_test.yml"))
}

func TestAlertsLinkToTheirSections(t *testing.T) {
	manual := read(t, "docs/findings.md")
	for _, r := range readRules(t) {
		if r.Alert == "" {
			continue
		}
		_, anchor, _ := strings.Cut(r.Annotations["runbook_url"], "/docs/findings.md#")
		for _, kind := range inspect.Kinds() {
			section := strings.ReplaceAll(anchor, "{{ $labels.kind }}", string(kind))
			if section == "" || !regexp.MustCompile("(?m)^#+ `?"+regexp.QuoteMeta(section)+"`?$").MatchString(manual) {
				t.Fatalf("%s links to %q, which is no section", r.Alert, section)
			}
		}
	}
}

// TestFleet has a real Prometheus scrape two proxies. Most of the faults strike
// once, before the first scrape, which is the case that increase() misses.
func TestFleet(t *testing.T) {
	t.Parallel() // It mostly waits for Prometheus.
	if runtime.GOOS != "linux" {
		t.Skip("needs all of 127.0.0.0/8 on loopback")
	}
	program, promtool := e2e.Tool(t, "prometheus"), e2e.Tool(t, "promtool")
	l := faultyInternet(t)
	healer := startProxy(t, l, "--intercept", "*.downloads.test", "--label", "pool=west", "--metric-label", "pool")
	tunnel := startProxy(t, l, "--allow-to", "*.test,"+oddChain)
	for _, host := range []string{"1.downloads.test", "2.downloads.test", "3.downloads.test", "blob.test", "expiring.test"} {
		check(t, healer.visit(l, host))
	}
	check(t, tunnel.visit(l, oddChain))
	if tunnel.visit(l, "missing.test") == nil || tunnel.visit(l, "forbidden.example") == nil {
		t.Fatal("a visit that had to fail did not")
	}

	dropDownload(t, tunnel.client, l.URL("large.test", "/"))
	check(t, runBuild(t, l, "a.steady.test", "--upstream-proxy", healer.proxy))

	p := startPrometheus(t, program, healer.admin, tunnel.admin)
	round := 0
	withTraffic := func(t *testing.T, try func() error) {
		t.Helper()
		lab.Eventually(lab.Within(t, patience), nil, func() error {
			round++ // a new name each time, for a look-up and a probe to time
			check(t, healer.visit(l, fmt.Sprintf("%d.steady.test", round)))
			_ = tunnel.visit(l, "down.test")
			return try()
		})
	}

	t.Run("every rule has data and every alert fires", func(t *testing.T) {
		for _, r := range readRules(t) {
			expr := r.Record
			if r.Alert != "" {
				expr = fmt.Sprintf(`ALERTS{alertname=%q, alertstate="firing"}`, r.Alert)
			}
			withTraffic(t, func() error { return p.hasData(expr) })
		}
		check(t, p.hasData(`ALERTS{alertname="TLSFaultFailedClient", host="missing.test", kind="dns_failure"}`))
		check(t, p.hasData(`ALERTS{alertname="TLSFaultHealed", host="blob.test", kind="wrong_certificate"}`))
		check(t, p.hasData(`absent(ALERTS{host=~".*steady.test"})`))
	})
	t.Run("every dashboard query has data", func(t *testing.T) {
		exact := map[string]string{"Instances": "2", "Faults healed": "4", "Hosts that failed a client": "2"}
		for _, q := range dashboardQueries(t) {
			if want, ok := exact[q.panel]; ok {
				q.expr = "(" + q.expr + ") == " + want
				delete(exact, q.panel)
			}
			withTraffic(t, func() error { return p.hasData(q.expr) })
		}
		if len(exact) > 0 {
			t.Errorf("no such panels: %v", exact)
		}
	})
	t.Run("promtool accepts the page", func(t *testing.T) {
		lint := command(t, promtool, "check", "metrics")
		lint.Stdin = strings.NewReader(fetch(t, "http://"+healer.admin+"/metrics"))
		output(t, lint)
	})
}

// TestOnlyTheRedBuildAlerts runs two builds behind a sidecar. Both meet a damaged download, and one heals it.
func TestOnlyTheRedBuildAlerts(t *testing.T) {
	t.Parallel() // It mostly waits for Prometheus.
	program, l := e2e.Tool(t, "prometheus"), lab.Start(t)
	damagedSite(l, "green.test")
	damagedSite(l, "red.test")
	sidecar := startProxy(t, l)
	p := startPrometheus(t, program, sidecar.admin)

	check(t, runBuild(t, l, "green.test", "--upstream-proxy", sidecar.proxy, "--intercept", "all"))
	lab.Eventually(lab.Within(t, patience), nil, func() error { return p.hasData(`ALERTS{alertname="TLSFaultHealed", host="green.test"}`) })
	check(t, p.hasData(`absent(ALERTS{severity!="info"})`))

	if runBuild(t, l, "red.test", "--upstream-proxy", sidecar.proxy) == nil {
		t.Fatal("a damaged download passed through a tunnel")
	}
	lab.Eventually(lab.Within(t, patience), nil, func() error {
		return p.hasData(`ALERTS{alertname="TLSFaultFailedClient", alertstate="firing", host="red.test"}`)
	})
	check(t, p.hasData(`absent(ALERTS{severity!="info", host="green.test"})`))
	check(t, p.hasData(`sum(tlsmedic_faults_total) == 2 and sum(tlsmedic_agent_faults_total{impact="failed"}) == 1`))
}

func faultyInternet(t *testing.T) *lab.Lab {
	l := lab.Start(t)
	for i := range 3 {
		damagedSite(l, fmt.Sprintf("%d.downloads.test", i+1))
	}
	l.Site("large.test", &lab.Origin{Handler: lab.File(lab.Bytes(2, 32<<20))})
	l.DNS.Set("*.steady.test", lab.At(l.Serve(&lab.Origin{Certificate: l.Root.Issue("*.steady.test")}).IP))
	vault := l.Serve(&lab.Origin{Certificate: l.Root.Issue(lab.KeyVaultNames()...)})
	l.DNS.Set("blob.test", lab.At(vault.IP, l.Site("blob.test", &lab.Origin{}).IP))
	l.DNS.Set("down.test", lab.At(vault.IP))
	l.Site("expiring.test", &lab.Origin{
		Certificate: l.Root.IssueWith(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(12 * time.Hour) }, "expiring.test"),
	})
	// The chain ends in another service, and yet the certificate is right.
	l.DNS.Set(oddChain, lab.Answer{Chain: []string{"data.vaultcore.azure.net"}, IPs: []string{l.Site(oddChain, &lab.Origin{}).IP}})
	return l
}

func dropDownload(t *testing.T, client *http.Client, url string) {
	resp, err := client.Get(url)
	check(t, err)
	defer resp.Body.Close()
	_, err = io.CopyN(io.Discard, resp.Body, 1<<20)
	check(t, err)
}

const oddChain = "account.blob.core.windows.net"

type instance struct {
	proxy, admin string
	client       *http.Client
}

func startProxy(t *testing.T, l *lab.Lab, flags ...string) instance {
	state := t.TempDir()
	listen, admin := freeAddresses(t)
	flags = append(flags, "--listen", listen, "--admin", admin, "--state-dir", state,
		"--dns", l.DNS.Addr, "--ca-file", write(t, state, "lab.pem", string(l.Root.PEM())))
	start(t, command(t, binary, append([]string{"serve"}, flags...)...), "http://"+admin+"/readyz")
	roots := l.Root.Pool()
	if own, err := os.ReadFile(filepath.Join(state, "ca.pem")); err == nil {
		roots.AppendCertsFromPEM(own)
	}
	return instance{"http://" + listen, admin, clientOf(listen, roots)}
}

func clientOf(proxy string, roots *x509.CertPool) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy}), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
	}}
}

func (i instance) visit(l *lab.Lab, host string) error {
	_, err := get(i.client, l.URL(host, "/"))
	return err
}

// A prometheus is the address of a running server.
type prometheus string

// startPrometheus loads the rules as they are, but for a shorter wait before an alert fires.
func startPrometheus(t *testing.T, program string, targets ...string) prometheus {
	dir := t.TempDir()
	write(t, dir, "rules.yml", regexp.MustCompile(`for: \w+`).ReplaceAllString(read(t, rulesFile), "for: 1s"))
	config := write(t, dir, "prometheus.yml", fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yml]
scrape_configs: [{job_name: tlsmedic, static_configs: [{targets: [%s], labels: {node: node-1}}]}]
`, strings.Join(targets, ", ")))
	address, _ := freeAddresses(t)
	start(t, command(t, program, "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address), "http://"+address+"/-/ready")
	return prometheus(address)
}

// hasData fails unless expr has a series, and a number in each.
func (p prometheus) hasData(expr string) error {
	body, err := get(http.DefaultClient, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(expr))
	if err != nil {
		return err
	}
	type series struct{ Value [2]any }
	var reply struct{ Data struct{ Result []series } }
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return err
	}
	if result := reply.Data.Result; len(result) == 0 || slices.ContainsFunc(result, func(s series) bool { return s.Value[1] == "NaN" }) {
		return fmt.Errorf("no data for %s: %s", expr, body)
	}
	return nil
}
