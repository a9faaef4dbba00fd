# A Job with the sidecar. Copy this folder, and put your own agent in job.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
components:
  - ../sidecar
images:
  - name: tlsmedic
    newName: registry.example.com/tlsmedic # where you pushed the image
    newTag: dev
