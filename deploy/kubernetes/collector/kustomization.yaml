# One page and one history for a fleet. Each "tlsmedic run" hands its records to
# http://collector.tlsmedic-fleet.svc:8899. It carries no traffic, so no build fails while it is down.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Not that of ../shared, so that deleting the proxy keeps the history.
namespace: tlsmedic-fleet
resources:
  - namespace.yaml
  - statefulset.yaml
  - service.yaml
  - network-policy.yaml

configMapGenerator:
  # Any flag of "tlsmedic serve" can be added as a variable. A change restarts the pod.
  - name: collector
    literals:
      - TLSMEDIC_LISTEN=:8899
      - TLSMEDIC_ADMIN=:9899
      - TLSMEDIC_STATE_DIR=/var/lib/tlsmedic/state
      # Narrow this to the cluster's pod range. Whoever is let in can report faults that never happened.
      - TLSMEDIC_ALLOW_FROM=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7
      # No host has this name, so the collector is nobody's proxy.
      - TLSMEDIC_ALLOW_TO=nothing.invalid
      # The page has no login, so it is for "kubectl port-forward". To publish it, put a proxy that asks
      # for one in front: add its addresses here and to network-policy.yaml, and its name as TLSMEDIC_ADMIN_HOST.
      - TLSMEDIC_PAGE_FROM=127.0.0.1,::1

images:
  - name: tlsmedic
    newName: registry.example.com/tlsmedic # where you pushed the image
    newTag: dev
