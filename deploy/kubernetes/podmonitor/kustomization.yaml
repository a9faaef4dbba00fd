# Has the Prometheus Operator scrape the sidecars, the shared proxy or the collector of one namespace.
# It stands apart, since a cluster without the Operator refuses a PodMonitor.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - podmonitor.yaml
