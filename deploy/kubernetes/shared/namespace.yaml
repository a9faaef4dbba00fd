apiVersion: v1
kind: Namespace
metadata:
  name: tlsmedic
  labels:
    pod-security.kubernetes.io/enforce: restricted
