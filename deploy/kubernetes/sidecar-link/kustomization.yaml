# Sends a sidecar's tunnels, but for those in NO_PROXY, over a protected link to ../gateway, which
# heals damage on the way there with no CA. List it after ../sidecar. See ../example-job-linked.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: tlsmedic-sidecar
    behavior: merge
    literals:
      - TLSMEDIC_UPSTREAM_PROXY=quic://tlsmedic-link.tlsmedic.svc:8898
      - TLSMEDIC_LINK_KEY_FILE=/etc/tlsmedic/link/key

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
