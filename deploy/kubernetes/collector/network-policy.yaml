apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: collector
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tlsmedic-collector
  # With no rule for egress, it can connect to nothing.
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              tlsmedic/client: "true"
      ports:
        - port: 8899
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring # where Prometheus runs
      ports:
        - port: 9899
