apiVersion: batch/v1
kind: Job
metadata:
  name: example
  labels:
    tlsmedic/sidecar: "true"
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: agent
          image: curlimages/curl:8.11.1
          args: [--fail, --silent, --show-error, "https://registry.terraform.io/.well-known/terraform.json"]
          envFrom:
            - configMapRef:
                name: tlsmedic-sidecar-client
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
