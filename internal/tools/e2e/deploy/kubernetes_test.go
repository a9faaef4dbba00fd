package deploy

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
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

// environment follows a container's reference to its ConfigMap.
func environment(t *testing.T, objects []runtime.Object, c corev1.Container) map[string]string {
	t.Helper()
	for _, object := range objects {
		if m, ok := object.(*corev1.ConfigMap); ok && m.Name == c.EnvFrom[0].ConfigMapRef.Name {
			return m.Data
		}
	}
	t.Fatalf("the ConfigMap of %s is missing", c.Name)
	return nil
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

// wantProxy checks what the sidecar and the shared proxy have in common.
func wantProxy(t *testing.T, objects []runtime.Object, pod corev1.PodTemplateSpec, c corev1.Container) {
	t.Helper()
	if s := c.SecurityContext; !*s.RunAsNonRoot || !*s.ReadOnlyRootFilesystem || *s.AllowPrivilegeEscalation || s.Capabilities.Drop[0] != "ALL" {
		t.Errorf("not confined: %v", s)
	}
	settings := environment(t, objects, c)
	if mount := c.VolumeMounts[0]; mount.MountPath != path.Dir(settings["TLSMEDIC_STATE_DIR"]) || mount.Name != pod.Spec.Volumes[0].Name {
		t.Errorf("the state folder is not on a volume: %v", mount)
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
	wantProxy(t, objects, pod, sidecar)
}

// A user's own init container may need the proxy too, and an unlabelled workload must be left alone.
func TestSidecarJoinsAUsersWorkloads(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "sidecar"), os.DirFS(filepath.Join(root, "deploy/kubernetes/sidecar"))))
	write(t, dir, "kustomization.yaml", "resources: [workloads.yaml]\ncomponents: [sidecar]\n")
	write(t, dir, "workloads.yaml", `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: agent, labels: {tlsmedic/sidecar: "true"}}
spec: {template: {spec: {initContainers: [{name: clone}], containers: [{name: agent}], volumes: [{name: work}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web}]}}}
`)
	objects := kustomize(t, dir)
	agent := first[*appsv1.StatefulSet](t, objects).Spec.Template.Spec
	if len(agent.InitContainers) != 2 || agent.InitContainers[0].Name != "tlsmedic" || len(agent.Volumes) != 2 {
		t.Errorf("the agent became %v", agent)
	}
	if web := first[*appsv1.Deployment](t, objects).Spec.Template.Spec; len(web.InitContainers) > 0 {
		t.Errorf("the unlabelled workload became %v", web)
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

	service, policy := named[*corev1.Service](t, shared, "tlsmedic-link"), named[*networkingv1.NetworkPolicy](t, shared, "tlsmedic-link")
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
	startProxy(t, l, "--link-listen", link, "--link-key-file", key)
	near["TLSMEDIC_UPSTREAM_PROXY"], near["TLSMEDIC_LINK_KEY_FILE"] = "quic://"+link, key
	proxy, _ := serveWith(t, near)
	check(t, instance{client: clientOf(proxy, l.Root.Pool())}.visit(l, "far.test"))
}
