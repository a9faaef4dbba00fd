//go:build cluster

package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const (
	operatorModule = "github.com/prometheus-operator/prometheus-operator@v0.85.0"
	// clusterPatience covers an API server's start on a busy machine.
	clusterPatience = 5 * time.Minute
)

// A cluster is a real API server with no nodes, so it admits and stores and runs nothing.
type cluster struct {
	*testing.T
	flags []string
}

func (c cluster) kubectl(args ...string) *exec.Cmd {
	return command(c.T, e2e.Tool(c.T, "kubectl"), slices.Concat(c.flags, args)...)
}

func (c cluster) must(args ...string) string {
	c.Helper()
	return output(c.T, c.kubectl(args...))
}

func startCluster(t *testing.T) cluster {
	dir, token := t.TempDir(), rand.Text()
	client, peer := freeAddresses(t)
	start(t, command(t, e2e.Tool(t, "etcd"), "--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=http://"+client, "--advertise-client-urls=http://"+client, "--listen-peer-urls=http://"+peer), "http://"+client+"/health")

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	keyFile := write(t, dir, "accounts.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	address, _ := freeAddresses(t)
	host, port, _ := net.SplitHostPort(address)
	launch(t, command(t, e2e.Tool(t, "kube-apiserver"), "--etcd-servers=http://"+client, "--cert-dir="+dir,
		"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none",
		"--token-auth-file="+write(t, dir, "tokens.csv", token+",admin,1,system:masters\n"), "--service-cluster-ip-range=10.96.0.0/24",
		"--service-account-issuer=https://cluster.test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile))

	c := cluster{t, []string{"--server=https://" + address, "--token=" + token, "--certificate-authority=" + filepath.Join(dir, "apiserver.crt"), "--warnings-as-errors"}}
	lab.Eventually(lab.Within(t, clusterPatience), nil, func() error { return c.kubectl("get", "--raw", "/readyz").Run() })
	return c
}

// podMonitorCRD returns the Operator's own definition.
func podMonitorCRD(t *testing.T) string {
	download := exec.Command("go", "mod", "download", "-json", operatorModule)
	download.Dir = t.TempDir() // outside any module, whose go.sum would change
	var module struct{ Dir string }
	check(t, json.Unmarshal([]byte(output(t, download)), &module))
	return filepath.Join(module.Dir, "example/prometheus-operator-crd/monitoring.coreos.com_podmonitors.yaml")
}

// TestCluster follows docs/deploy.md. A breach of the restricted Pod Security level is a warning, and so fails it.
func TestCluster(t *testing.T) {
	c := startCluster(t)
	c.must("create", "namespace", "ci")
	c.must("label", "namespace", "ci", "pod-security.kubernetes.io/enforce=restricted", "tlsmedic/client=true")
	applied := map[string]bool{}
	apply := func(namespace, folder string) string {
		applied[folder] = true
		return c.must("apply", "--namespace", namespace, "--validate=strict", "-k", "deploy/kubernetes/"+folder)
	}

	wantText(t, apply("tlsmedic-fleet", "collector"), "statefulset.apps/collector created", "service/collector created")
	wantText(t, apply("tlsmedic", "shared"), "deployment.apps/tlsmedic created")
	wantText(t, apply("tlsmedic", "gateway"), "deployment.apps/tlsmedic configured", "service/tlsmedic-link created")
	if open := c.must("get", "--namespace", "tlsmedic", "deployment,networkpolicy", "-o", "jsonpath={..ports}"); !strings.Contains(open, "8898") || strings.Contains(open, "8899") {
		t.Errorf("in place of the shared proxy, the gateway has the ports %s", open)
	}
	for _, components := range []string{"sidecar", "sidecar, sidecar-link"} {
		c.must("apply", "--namespace", "ci", "--validate=strict", "-k", usersWorkloads(t, components))
		wantText(t, c.must("get", "--namespace", "ci", "cronjob/agent", "-o", "jsonpath={..initContainers[*].name}"), "tlsmedic clone")
	}
	for _, job := range []string{"example-job", "example-job-linked"} {
		wantText(t, apply("ci", job), "job.batch/example created")
		wantText(t, c.must("get", "--namespace", "ci", "job/example", "-o", "jsonpath={..initContainers[0].restartPolicy} {..preStop.sleep.seconds}"), "Always 20")
		c.must("delete", "--namespace", "ci", "job/example")
	}
	if c.kubectl("apply", "--namespace", "ci", "-k", "deploy/kubernetes/podmonitor").Run() == nil {
		t.Error("the cluster had the Operator all along")
	}

	c.must("create", "-f", podMonitorCRD(t))
	c.must("wait", "--for=condition=Established", "crd/podmonitors.monitoring.coreos.com")
	for _, namespace := range []string{"tlsmedic-fleet", "tlsmedic", "ci"} {
		wantText(t, apply(namespace, "podmonitor"), "podmonitor.monitoring.coreos.com/tlsmedic created")
	}

	layouts, err := os.ReadDir(filepath.Join(root, "deploy/kubernetes"))
	check(t, err)
	for _, layout := range layouts {
		if name := layout.Name(); !applied[name] && !strings.Contains(read(t, "deploy/kubernetes/"+name+"/kustomization.yaml"), "kind: Component") {
			t.Errorf("%s was not applied", name)
		}
	}
}
