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
      # The pod's other containers run as other users, and may use its parent's login or its link.
      - TLSMEDIC_ALLOW_FROM=127.0.0.0/8
      # Anyone can write to the volume itself, so no CA is kept there.
      - TLSMEDIC_STATE_DIR=/var/lib/tlsmedic/state
  # Some clients read only the upper-case names, and some only the lower-case.
  - name: tlsmedic-sidecar-client
    literals:
      - HTTPS_PROXY=http://127.0.0.1:8899
      - https_proxy=http://127.0.0.1:8899
      - NO_PROXY=localhost,127.0.0.1,::1,.svc,.cluster.local
      - no_proxy=localhost,127.0.0.1,::1,.svc,.cluster.local

patches:
  - path: patch.yaml
    target:
      kind: Job|Deployment|StatefulSet|DaemonSet
      labelSelector: tlsmedic/sidecar=true
