# The example Job, with its sidecar linked to ../gateway. Its namespace needs the Secret tlsmedic-link.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../example-job
components:
  - ../sidecar-link
