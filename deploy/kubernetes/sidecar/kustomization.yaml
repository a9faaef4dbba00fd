# Adds tlsmedic as a native sidecar (Kubernetes 1.30 or later) to each workload
# labelled tlsmedic/sidecar=true. A container uses it by taking its environment
# from the ConfigMap tlsmedic-sidecar-client. See ../example-job.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  # The proxy's settings. Any flag of "tlsmedic serve" can be added as a variable.
  - name: tlsmedic-sidecar
    literals:
      - TLSMEDIC_LISTEN=127.0.0.1:8899
      - TLSMEDIC_ADMIN=:9899
      # The cluster gets only metrics and health. The page names repositories and builds: use "kubectl port-forward".
      # A NetworkPolicy would not do, since it would also decide who reaches the pod's other ports.
      - TLSMEDIC_PAGE_FROM=127.0.0.1,::1
      # The pod's other containers run as other users, and may use its parent's login or its link.
      - TLSMEDIC_ALLOW_FROM=127.0.0.0/8
      # Anyone can write to the volume itself, so no CA is kept there.
      - TLSMEDIC_STATE_DIR=/var/lib/tlsmedic/state
      # Each "tlsmedic run" goes on to ../collector, with what only the sidecar saw. If there is none, the log says so.
      - TLSMEDIC_REPORT_TO=http://collector.tlsmedic-fleet.svc:8899
      # What must not leave by a link or a parent. patch.yaml adds the API server's address.
      - NO_PROXY=kubernetes.default,.svc,.cluster.local
      # Behind a parent proxy. With no Secret tlsmedic-parent, the second line stops the proxy from starting.
      # - TLSMEDIC_UPSTREAM_PROXY=http://proxy.example.com:3128
      # - TLSMEDIC_UPSTREAM_AUTH_FILE=/etc/tlsmedic/parent/login
  # Some clients read only the upper-case names, and some only the lower-case.
  - name: tlsmedic-sidecar-client
    literals:
      - HTTPS_PROXY=http://127.0.0.1:8899
      - https_proxy=http://127.0.0.1:8899
      - NO_PROXY=localhost,127.0.0.1,::1,kubernetes.default,.svc,.cluster.local
      - no_proxy=localhost,127.0.0.1,::1,kubernetes.default,.svc,.cluster.local

patches:
  - path: patch.yaml
    target:
      kind: Job|CronJob|Deployment|StatefulSet|DaemonSet
      labelSelector: tlsmedic/sidecar=true
  # The patch has the pod in two places, and each kind keeps its own.
  - patch: '[{"op": "remove", "path": "/spec/jobTemplate"}]'
    target:
      kind: Job|Deployment|StatefulSet|DaemonSet
      labelSelector: tlsmedic/sidecar=true
  - patch: '[{"op": "remove", "path": "/spec/template"}]'
    target:
      kind: CronJob
      labelSelector: tlsmedic/sidecar=true
