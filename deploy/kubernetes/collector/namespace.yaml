apiVersion: v1
kind: Namespace
metadata:
  name: tlsmedic-fleet
  labels:
    pod-security.kubernetes.io/enforce: restricted
