apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tlsmedic
spec:
  selector:
    matchLabels:
      tlsmedic/metrics: "true"
  podMetricsEndpoints:
    - port: tlsmedic-admin
      # An agent's pod may live for only a minute or two.
      interval: 15s
      relabelings:
        - targetLabel: job
          replacement: tlsmedic
        - sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
        # Only for a sidecar: the shared proxy's node is not that of its agents.
        - sourceLabels: [__meta_kubernetes_pod_container_init, __meta_kubernetes_pod_node_name]
          regex: true;(.+)
          targetLabel: node
