package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// runJob runs a short job that makes one connection, to job.test.
func runJob(t *testing.T, flags ...string) {
	l := lab.Start(t)
	l.Site("job.test", &lab.Origin{})
	check(t, runBuild(t, l, "job.test", flags...))
}

// runBuild fetches from a host of the lab with curl, under run.
func runBuild(t *testing.T, l *lab.Lab, host string, flags ...string) error {
	roots := write(t, t.TempDir(), "lab.pem", string(l.Root.PEM()))
	build := command(t, binary, slices.Concat([]string{"run", "--dns", l.DNS.Addr, "--ca-file", roots}, flags,
		[]string{"--", e2e.Tool(t, "curl"), "-sSf", "-o", os.DevNull, l.URL(host, "/")})...)
	build.Env = append(build.Env, "CURL_CA_BUNDLE="+roots)
	if log, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

// damagedSite serves a file whose first download is damaged half-way.
func damagedSite(l *lab.Lab, host string) {
	l.Site(host, &lab.Origin{Handler: lab.File(lab.Bytes(1, 1<<20)), Link: lab.Once(lab.FlipDown, 512<<10)})
}

func TestPushgateway(t *testing.T) {
	address, _ := freeAddresses(t)
	gateway := command(t, e2e.Tool(t, "prometheus-pushgateway", "pushgateway"), "--web.listen-address="+address, "--persistence.file=")
	start(t, gateway, "http://"+address+"/-/ready")
	runJob(t, "--push-url", "http://"+address)
	runJob(t, "--push-url", "http://"+address+"/metrics/job/deploy/instance/prod")
	page := fetch(t, "http://"+address+"/metrics")
	wantText(t, page, `job="tlsmedic",result="ok",writer="`, `tlsmedic_handshakes_total{host="job.test",instance="prod",job="deploy",result="ok"} 1`)
	if strings.Contains(page, "go_goroutines{") {
		t.Error("the runtime's series of a finished job were pushed")
	}
}

func TestPushgatewayAddsRunsUp(t *testing.T) {
	address, _ := freeAddresses(t)
	start(t, command(t, e2e.Tool(t, "prometheus-pushgateway", "pushgateway"), "--web.listen-address="+address, "--persistence.file="), "http://"+address+"/-/ready")
	l := lab.Start(t)
	push := []string{"--push-url", "http://" + address + "/metrics/job/ci/agent/a1"}
	if runBuild(t, l, "missing.test", push...) == nil {
		t.Fatal("a host that does not exist was reached")
	}
	for _, host := range []string{"1.test", "2.test"} {
		damagedSite(l, host)
		check(t, runBuild(t, l, host, append(push, "--intercept", "all")...))
	}
	l.Site("clean.test", &lab.Origin{})
	check(t, runBuild(t, l, "clean.test", push...))

	wantText(t, fetch(t, "http://"+address+"/metrics"),
		`tlsmedic_last_fault_timestamp_seconds{agent="a1",host="missing.test",impact="failed",`,
		`tlsmedic_faults_total{agent="a1",impact="healed",instance="",job="ci",kind="bad_record_mac"} 2`,
		`tlsmedic_agent_faults_total{agent="a1",impact="healed",instance="",job="ci"} 2`,
		`tlsmedic_handshake_duration_seconds_count{agent="a1",instance="",job="ci"} 3`)
}

func TestNodeExporterTextfile(t *testing.T) {
	dir := t.TempDir()
	address, _ := freeAddresses(t)
	exporter := command(t, e2e.Tool(t, "prometheus-node-exporter", "node_exporter"), "--web.listen-address="+address,
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory="+dir)
	start(t, exporter, "http://"+address+"/")
	runJob(t, "--metrics-file", filepath.Join(dir, "tlsmedic.prom"))
	wantText(t, fetch(t, "http://"+address+"/metrics"), `tlsmedic_handshakes_total{host="job.test",result="ok"} 1`,
		"node_textfile_scrape_error 0", `promhttp_metric_handler_errors_total{cause="gathering"} 0`)
}
