package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// runJob runs a short job that makes one connection, to job.test.
func runJob(t *testing.T, flags ...string) {
	l := lab.Start(t)
	l.Site("job.test", &lab.Origin{})
	roots := write(t, t.TempDir(), "lab.pem", string(l.Root.PEM()))
	args := append([]string{"run", "--dns", l.DNS.Addr, "--ca-file", roots}, flags...)
	output(t, command(t, binary, append(args, "--", e2e.Tool(t, "curl"), "-sSf", "--cacert", roots, l.URL("job.test", "/"))...))
}

func TestPushgateway(t *testing.T) {
	address, _ := freeAddresses(t)
	gateway := command(t, e2e.Tool(t, "prometheus-pushgateway", "pushgateway"), "--web.listen-address="+address, "--persistence.file=")
	start(t, gateway, "http://"+address+"/-/ready")
	runJob(t, "--push-url", "http://"+address)
	runJob(t, "--push-url", "http://"+address+"/metrics/job/deploy/instance/prod")
	page := fetch(t, "http://"+address+"/metrics")
	wantText(t, page, `job="tlsmedic",result="ok"} 1`, `tlsmedic_handshakes_total{host="job.test",instance="prod",job="deploy",result="ok"} 1`)
	if strings.Contains(page, "go_goroutines{") {
		t.Error("the runtime's series of a finished job were pushed")
	}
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
