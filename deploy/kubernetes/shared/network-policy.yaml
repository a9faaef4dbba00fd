# A client can reach whatever the proxy can, whatever its own policy says. So
# clients are admitted by a label on their namespace, which a pod cannot give itself.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tlsmedic
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tlsmedic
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
  egress:
    # Any address, since private endpoints and node-local DNS differ by cluster.
    # Add the port of a parent proxy, or of a server that is not on 443.
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
        - port: 80
        - port: 443
