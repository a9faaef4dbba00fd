apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tlsmedic
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: tlsmedic
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
  behavior:
    # Removing a pod cuts the connections that outlast its drain, so shrink slowly.
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies:
        - type: Pods
          value: 1
          periodSeconds: 600
