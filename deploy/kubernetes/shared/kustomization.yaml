# One proxy for a whole cluster, at http://tlsmedic.tlsmedic.svc:8899.
# It only tunnels: replicas share nothing, so each would make a CA of its own.
# Each also has only its own page, which goes with its pod: ../collector has the fleet's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tlsmedic
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
  - network-policy.yaml

configMapGenerator:
  # Any flag of "tlsmedic serve" can be added as a variable. A change rolls the pods.
  - name: tlsmedic
    literals:
      - TLSMEDIC_LISTEN=:8899
      - TLSMEDIC_ADMIN=:9899
      - TLSMEDIC_STATE_DIR=/var/lib/tlsmedic/state
      # Narrow this to the cluster's pod range. If the cluster does not enforce network policies, add TLSMEDIC_AUTH_FILE.
      - TLSMEDIC_ALLOW_FROM=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7
      # Behind a parent proxy. With no Secret tlsmedic-parent, the second line stops the proxy from starting.
      # - TLSMEDIC_UPSTREAM_PROXY=http://proxy.example.com:3128
      # - TLSMEDIC_UPSTREAM_AUTH_FILE=/etc/tlsmedic/parent/login
      # Add the parent's port to network-policy.yaml.

images:
  - name: tlsmedic
    newName: registry.example.com/tlsmedic # where you pushed the image
    newTag: dev
