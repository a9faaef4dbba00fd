package deploy

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// strictDecoder refuses unknown, misspelt and repeated fields, as an API server does.
func strictDecoder(t *testing.T) runtime.Decoder {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		corev1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme, monitoringv1.AddToScheme)
	check(t, groups.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
}

func kustomize(t *testing.T, dir string) (objects []runtime.Object) {
	t.Helper()
	decoder := strictDecoder(t)
	for document := range strings.SplitSeq(output(t, command(t, e2e.Tool(t, "kustomize"), "build", dir)), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		check(t, err)
		objects = append(objects, object)
	}
	return objects
}

func first[T runtime.Object](t *testing.T, objects []runtime.Object) (found T) {
	t.Helper()
	for _, object := range objects {
		if found, ok := object.(T); ok {
			return found
		}
	}
	t.Fatalf("there is no %T", found)
	return found
}

func named[T runtime.Object](t *testing.T, objects []runtime.Object, name string) T {
	t.Helper()
	return first[T](t, slices.DeleteFunc(slices.Clone(objects), func(o runtime.Object) bool { return o.(metav1.Object).GetName() != name }))
}

// apiServer stands for the address that a kubelet gives each container.
const apiServer = "127.0.0.77"

// environment follows a container's reference to its ConfigMap, and then expands its own variables as a kubelet does.
func environment(t *testing.T, objects []runtime.Object, c corev1.Container) map[string]string {
	t.Helper()
	env := maps.Clone(named[*corev1.ConfigMap](t, objects, c.EnvFrom[0].ConfigMapRef.Name).Data)
	env["KUBERNETES_SERVICE_HOST"] = apiServer
	for _, v := range c.Env {
		for name, value := range env {
			v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
		}
		if v.ValueFrom != nil {
			v.Value = v.ValueFrom.FieldRef.FieldPath
		}
		env[v.Name] = v.Value
	}
	return env
}

func wantSelects(t *testing.T, what string, selector *metav1.LabelSelector, pod corev1.PodTemplateSpec) {
	t.Helper()
	s, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || s.Empty() || !s.Matches(labels.Set(pod.Labels)) {
		t.Errorf("%s selects %v (%v), and the pod has %v", what, s, err, pod.Labels)
	}
}

func portNamed(t *testing.T, c corev1.Container, name string) int32 {
	t.Helper()
	i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == name })
	if i < 0 {
		t.Fatalf("%s has no port %q", c.Name, name)
	}
	return c.Ports[i].ContainerPort
}

// volumes returns the names of a pod's volumes, with those that a StatefulSet claims for it.
func volumes(objects []runtime.Object, pod corev1.PodTemplateSpec) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		names = append(names, volume.Name)
	}
	for _, object := range objects {
		if set, ok := object.(*appsv1.StatefulSet); ok {
			for _, claim := range set.Spec.VolumeClaimTemplates {
				names = append(names, claim.Name)
			}
		}
	}
	return names
}

// wantPrivatePage asks from an address other than the one that "kubectl port-forward" comes from.
func wantPrivatePage(t *testing.T, admin string) {
	t.Helper()
	wantText(t, fetch(t, "http://"+admin+"/"), "<html")
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	neighbour := &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	for _, open := range []string{"/metrics", "/healthz", "/readyz"} {
		_, err := get(neighbour, "http://"+admin+open)
		check(t, err)
	}
	for _, closed := range []string{"/", "/api/v1/report"} {
		_, err := get(neighbour, "http://"+admin+closed)
		wantText(t, fmt.Sprint(err), "403", "--page-from")
	}
}

// wantProxy checks what all layouts have in common, and returns the address of the admin listener that it has started.
func wantProxy(t *testing.T, objects []runtime.Object, pod corev1.PodTemplateSpec, c corev1.Container) string {
	t.Helper()
	if s := c.SecurityContext; !*s.RunAsNonRoot || !*s.ReadOnlyRootFilesystem || *s.AllowPrivilegeEscalation || s.Capabilities.Drop[0] != "ALL" {
		t.Errorf("not confined: %v", s)
	}
	settings := environment(t, objects, c)
	if mount := c.VolumeMounts[0]; mount.MountPath != path.Dir(settings["TLSMEDIC_STATE_DIR"]) || mount.ReadOnly {
		t.Errorf("the state folder is not on a volume: %v", mount)
	}
	for _, mount := range c.VolumeMounts {
		if !slices.Contains(volumes(objects, pod), mount.Name) {
			t.Errorf("the pod has no volume %s", mount.Name)
		}
	}
	monitor := first[*monitoringv1.PodMonitor](t, kustomize(t, "deploy/kubernetes/podmonitor")).Spec
	wantSelects(t, "the PodMonitor", &monitor.Selector, pod)
	if port := portNamed(t, c, *monitor.PodMetricsEndpoints[0].Port); port != 9899 || settings["TLSMEDIC_ADMIN"] != ":9899" {
		t.Errorf("port %d is scraped, and the admin listener is on %q", port, settings["TLSMEDIC_ADMIN"])
	}
	admin := wantServes(t, settings)
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
		if probe != nil {
			fetch(t, "http://"+admin+probe.HTTPGet.Path)
		}
	}
	return admin
}

func TestTheDecoderIsStrict(t *testing.T) {
	misspelt := strings.Replace(read(t, "deploy/kubernetes/shared/deployment.yaml"), "readOnlyRootFilesystem", "readOnlyRootFileSystem", 1)
	if _, _, err := strictDecoder(t).Decode([]byte(misspelt), nil, nil); !runtime.IsStrictDecodingError(err) {
		t.Errorf("a misspelt field gave %v", err)
	}
}

func TestSidecar(t *testing.T) {
	objects := kustomize(t, "deploy/kubernetes/example-job")
	pod := first[*batchv1.Job](t, objects).Spec.Template
	sidecar := pod.Spec.InitContainers[0]
	if *sidecar.RestartPolicy != corev1.ContainerRestartPolicyAlways || !slices.Equal(sidecar.StartupProbe.Exec.Command, []string{"tlsmedic", "health"}) {
		t.Errorf("the agent would not wait for it, or would wait for ever: %v", sidecar)
	}
	want, agent := "http://"+environment(t, objects, sidecar)["TLSMEDIC_LISTEN"], environment(t, objects, pod.Spec.Containers[0])
	if agent["HTTPS_PROXY"] != want || agent["https_proxy"] != want {
		t.Errorf("the sidecar is at %s, and the agent has %v", want, agent)
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		wantText(t, agent[name], apiServer, ".svc")
	}
	const peakMiB = 46 // of a linked download, in docs/performance.md
	if request := sidecar.Resources.Requests.Memory(); request.Value() < peakMiB<<20 {
		t.Errorf("it requests only %v", request)
	}
	wantPrivatePage(t, wantProxy(t, objects, pod, sidecar))
}

// usersWorkloads returns a kustomization with a labelled workload of each kind, one that has no label, and the components.
func usersWorkloads(t *testing.T, components string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "deploy/kubernetes"))))
	write(t, dir, "kustomization.yaml", "resources: [workloads.yaml]\ncomponents: ["+components+"]\n")
	const confined = `image: agent, securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`
	write(t, dir, "workloads.yaml", strings.NewReplacer(
		"AGENT", `{name: agent, labels: {tlsmedic/sidecar: "true"}}`,
		"SELECTED", `selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}`,
		"POD", `initContainers: [{name: clone, `+confined+`}], containers: [{name: agent, `+confined+`}], volumes: [{name: work, emptyDir: {}}]`,
	).Replace(`apiVersion: apps/v1
kind: StatefulSet
metadata: AGENT
spec: {SELECTED, spec: {POD}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: AGENT
spec: {SELECTED, spec: {POD}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: AGENT
spec: {schedule: "@daily", jobTemplate: {spec: {template: {metadata: {labels: {app: agent}}, spec: {restartPolicy: Never, POD}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {SELECTED, spec: {POD}}}
`))
	return dir
}

// A user's own init container may need the proxy too, and an unlabelled workload must be left alone.
func TestSidecarJoinsAUsersWorkloads(t *testing.T) {
	for components, added := range map[string]int{"sidecar": 2, "sidecar, sidecar-link": 3} {
		objects := kustomize(t, usersWorkloads(t, components))
		agent := first[*appsv1.StatefulSet](t, objects).Spec.Template
		if init := agent.Spec.InitContainers; len(init) != 2 || init[0].Name != "tlsmedic" || len(init[0].VolumeMounts) != added || len(agent.Spec.Volumes) != 1+added {
			t.Errorf("%s: the agent became %v", components, agent)
		}
		nightly := first[*batchv1.CronJob](t, objects).Spec.JobTemplate.Spec.Template
		if agent.Spec.RestartPolicy = corev1.RestartPolicyNever; !reflect.DeepEqual(nightly, agent) {
			t.Errorf("%s: the CronJob's pod is\n%v\nand not\n%v", components, nightly, agent)
		}
		if web := first[*appsv1.Deployment](t, objects).Spec.Template.Spec; len(web.InitContainers) != 1 {
			t.Errorf("%s: the unlabelled workload became %v", components, web)
		}
	}
}

// TestCollector runs a build with the example Job's settings, behind its sidecar, and looks for it at the collector.
func TestCollector(t *testing.T) {
	objects, job := kustomize(t, "deploy/kubernetes/collector"), kustomize(t, "deploy/kubernetes/example-job")
	set, service, policy := first[*appsv1.StatefulSet](t, objects).Spec, first[*corev1.Service](t, objects), first[*networkingv1.NetworkPolicy](t, objects).Spec
	collector, jobPod := set.Template.Spec.Containers[0], first[*batchv1.Job](t, job).Spec.Template.Spec
	settings, agent := environment(t, objects, collector), environment(t, job, jobPod.Containers[0])
	if *set.Replicas != 1 || set.VolumeClaimTemplates[0].Name != collector.VolumeMounts[0].Name {
		t.Errorf("there would not be one lasting history: %v", set)
	}
	wantSelects(t, "the StatefulSet", set.Selector, set.Template)
	wantSelects(t, "the Service", &metav1.LabelSelector{MatchLabels: service.Spec.Selector}, set.Template)
	wantSelects(t, "the NetworkPolicy", &policy.PodSelector, set.Template)
	port, admitted := service.Spec.Ports[0], policy.Ingress[0].Ports[0].Port
	if portNamed(t, collector, port.TargetPort.StrVal) != admitted.IntVal || settings["TLSMEDIC_LISTEN"] != ":"+admitted.String() {
		t.Errorf("the Service has %v, the policy admits %v, and the collector has %v", port, admitted, settings)
	}
	address := fmt.Sprintf("http://%s.%s.svc:%d", service.Name, service.Namespace, port.Port)
	near := environment(t, job, jobPod.InitContainers[0])
	if near["TLSMEDIC_REPORT_TO"] != address {
		t.Errorf("the Service is at %s, and the sidecar has %v", address, near)
	}
	wantText(t, read(t, "docs/deploy.md"), address)
	wantPrivatePage(t, wantProxy(t, objects, set.Template, collector))

	l := lab.Start(t)
	l.Site("job.test", &lab.Origin{})
	near["TLSMEDIC_DNS"], settings["TLSMEDIC_DNS"], settings["TLSMEDIC_ALLOW_FROM"] = l.DNS.Addr, l.DNS.Addr, "127.0.0.1"
	listen, admin := serveWith(t, settings)
	near["TLSMEDIC_REPORT_TO"] = "http://" + listen
	sidecar, _ := serveWith(t, near)
	wantText(t, fmt.Sprint(runBuild(t, l, "missing.test", "--upstream-proxy", "http://"+sidecar, "--label", agent["TLSMEDIC_LABEL"])), "exit status")
	lab.Eventually(lab.Within(t, patience), nil, func() error {
		if report := fetch(t, "http://"+admin+"/api/v1/report"); !strings.Contains(report, "dns_failure") {
			return fmt.Errorf("what only the sidecar saw is not in %s", report)
		}
		return nil
	})
	wantText(t, fetch(t, "http://"+admin+"/api/v1/report"), "missing.test", "spec.nodeName")

	wantText(t, fmt.Sprint(instance{client: clientOf(listen, l.Root.Pool())}.visit(l, "job.test")), "outside --allow-to")
}

// TestParentsLogin uncomments the two settings, as docs/deploy.md says to, and has a parent that asks for the login.
func TestParentsLogin(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "deploy/kubernetes"))))
	for _, layout := range []string{"sidecar", "shared"} {
		name := layout + "/kustomization.yaml"
		write(t, dir, name, strings.ReplaceAll(read(t, "deploy/kubernetes/"+name), "# - TLSMEDIC_UPSTREAM", "- TLSMEDIC_UPSTREAM"))
	}
	l := lab.Start(t)
	l.Site("far.test", &lab.Origin{})
	login := write(t, dir, "login", "builds:p@ss/word\n")
	parent := startProxy(t, l, "--auth-file", login)

	wantLogin := func(objects []runtime.Object, pod corev1.PodSpec, c corev1.Container) {
		settings := environment(t, objects, c)
		mount, volume := c.VolumeMounts[1], pod.Volumes[1]
		if mount.MountPath+"/login" != settings["TLSMEDIC_UPSTREAM_AUTH_FILE"] || mount.Name != volume.Name || volume.Secret.SecretName != "tlsmedic-parent" || !*volume.Secret.Optional {
			t.Errorf("%v is mounted as %v, and the proxy has %v", volume, mount, settings)
		}
		settings["TLSMEDIC_UPSTREAM_PROXY"], settings["TLSMEDIC_ALLOW_FROM"], settings["TLSMEDIC_DNS"] = parent.proxy, "127.0.0.1", l.DNS.Addr
		settings["TLSMEDIC_UPSTREAM_AUTH_FILE"] = filepath.Join(t.TempDir(), "login")
		wantNoStart(t, settings, "--upstream-auth-file")
		settings["TLSMEDIC_UPSTREAM_AUTH_FILE"] = login
		proxy, _ := serveWith(t, settings)
		check(t, instance{client: clientOf(proxy, l.Root.Pool())}.visit(l, "far.test"))
	}
	job, shared := kustomize(t, filepath.Join(dir, "example-job")), kustomize(t, filepath.Join(dir, "shared"))
	jobPod, sharedPod := first[*batchv1.Job](t, job).Spec.Template.Spec, first[*appsv1.Deployment](t, shared).Spec.Template.Spec
	wantLogin(job, jobPod, jobPod.InitContainers[0])
	wantLogin(shared, sharedPod, sharedPod.Containers[0])
}

func TestGatewayServesNobodyWithoutItsKey(t *testing.T) {
	objects := kustomize(t, "deploy/kubernetes/gateway")
	gateway := first[*appsv1.Deployment](t, objects).Spec.Template.Spec.Containers[0]
	if listen := environment(t, objects, gateway)["TLSMEDIC_LISTEN"]; !strings.HasPrefix(listen, "127.0.0.1:") {
		t.Errorf("it takes TCP on %q", listen)
	}
	for _, object := range objects {
		switch object.(type) {
		case *corev1.Service, *networkingv1.NetworkPolicy, *appsv1.Deployment:
			if text := fmt.Sprint(object); strings.Contains(text, "8899") {
				t.Errorf("the TCP port is in %s", text)
			}
		}
	}
}

func TestSharedProxy(t *testing.T) {
	objects := kustomize(t, "deploy/kubernetes/shared")
	deployment := first[*appsv1.Deployment](t, objects)
	pod := deployment.Spec.Template
	proxy := pod.Spec.Containers[0]
	service, policy := first[*corev1.Service](t, objects).Spec, first[*networkingv1.NetworkPolicy](t, objects).Spec

	wantSelects(t, "the Deployment", deployment.Spec.Selector, pod)
	wantSelects(t, "the Service", &metav1.LabelSelector{MatchLabels: service.Selector}, pod)
	wantSelects(t, "the NetworkPolicy", &policy.PodSelector, pod)
	wantSelects(t, "the PodDisruptionBudget", first[*policyv1.PodDisruptionBudget](t, objects).Spec.Selector, pod)
	if target := first[*autoscalingv2.HorizontalPodAutoscaler](t, objects).Spec.ScaleTargetRef; target.Name != deployment.Name || proxy.Resources.Requests.Cpu().IsZero() {
		t.Errorf("the autoscaler has nothing to measure in %v", target)
	}
	port, admitted := portNamed(t, proxy, service.Ports[0].TargetPort.StrVal), policy.Ingress[0].Ports[0].Port
	if listen := environment(t, objects, proxy)["TLSMEDIC_LISTEN"]; port != admitted.IntVal || listen != ":"+admitted.String() {
		t.Errorf("the Service leads to %d, the policy admits %v, and the proxy listens on %s", port, admitted, listen)
	}
	wantProxy(t, objects, pod, proxy)
}

// TestLinkedSidecar starts both ends with the manifests' settings, and sends a request from one through the other.
func TestLinkedSidecar(t *testing.T) {
	shared, job := kustomize(t, "deploy/kubernetes/gateway"), kustomize(t, "deploy/kubernetes/example-job-linked")
	gatewayPod, jobPod := first[*appsv1.Deployment](t, shared).Spec.Template, first[*batchv1.Job](t, job).Spec.Template
	gateway, sidecar := gatewayPod.Spec.Containers[0], jobPod.Spec.InitContainers[0]
	far, near := environment(t, shared, gateway), environment(t, job, sidecar)

	service, policy := named[*corev1.Service](t, shared, "tlsmedic-link"), first[*networkingv1.NetworkPolicy](t, shared)
	wantSelects(t, "the Service", &metav1.LabelSelector{MatchLabels: service.Spec.Selector}, gatewayPod)
	wantSelects(t, "the NetworkPolicy", &policy.Spec.PodSelector, gatewayPod)
	port, admitted := service.Spec.Ports[0], policy.Spec.Ingress[0].Ports[0]
	if want := fmt.Sprintf("quic://%s.%s.svc:%d", service.Name, service.Namespace, port.Port); near["TLSMEDIC_UPSTREAM_PROXY"] != want {
		t.Errorf("the Service is at %s, and the sidecar has %v", want, near)
	}
	if portNamed(t, gateway, port.TargetPort.StrVal) != admitted.Port.IntVal || far["TLSMEDIC_LINK_LISTEN"] != ":"+admitted.Port.String() ||
		port.Protocol != corev1.ProtocolUDP || *admitted.Protocol != corev1.ProtocolUDP {
		t.Errorf("the Service has %v, the policy admits %v, and the gateway has %v", port, admitted, far)
	}
	for _, c := range []corev1.Container{gateway, sidecar} {
		folder := path.Dir(far["TLSMEDIC_LINK_KEY_FILE"])
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == folder }) {
			t.Errorf("nothing is mounted at %s: %v", folder, c.VolumeMounts)
		}
	}
	if mounts := jobPod.Spec.Containers[0].VolumeMounts; len(mounts) > 0 {
		t.Errorf("the agent can read %v", mounts)
	}

	// A Secret's files are readable by all in the container, and writable by none.
	key := write(t, t.TempDir(), "key", strings.Repeat("0123456789abcdef", 4)+"\n")
	check(t, os.Chmod(key, 0o444))
	l := lab.Start(t)
	l.Site("far.test", &lab.Origin{})
	link, _ := freeAddresses(t)
	// The gateway refuses the API server, as its policy would.
	startProxy(t, l, "--link-listen", link, "--link-key-file", key, "--allow-to", "far.test")
	near["TLSMEDIC_UPSTREAM_PROXY"], near["TLSMEDIC_LINK_KEY_FILE"] = "quic://"+link, key
	proxy, _ := serveWith(t, near)
	check(t, instance{client: clientOf(proxy, l.Root.Pool())}.visit(l, "far.test"))

	// Loopback never takes the link, so here a name stands for the API server.
	l.Site("api.test", &lab.Origin{})
	near["NO_PROXY"], near["TLSMEDIC_DNS"] = strings.Replace(near["NO_PROXY"], apiServer, "api.test", 1), l.DNS.Addr
	proxy, _ = serveWith(t, near)
	check(t, instance{client: clientOf(proxy, l.Root.Pool())}.visit(l, "api.test"))
}
