apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tlsmedic-link
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tlsmedic
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              tlsmedic/client: "true"
      ports:
        - port: 8898
          protocol: UDP
